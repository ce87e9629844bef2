"""`fedvigil run plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fedvigil.cli.run_options import with_run_options
from shared.errors import SettingsError

if TYPE_CHECKING:
    from fedvigil.planning import Plan, StagePlan


@with_run_options
def plan(
    options: dict[str, Any],
    banks: Annotated[int | None, Option(metavar="N", min=1, max=500, help="How many banks. [default: 5]")] = None,
    size: Annotated[
        list[int] | None, Option(metavar="UNITS", help="Of every bank, or repeated for each. [default: 50000]")
    ] = None,
    fraud_rate: Annotated[float, Option(help="The rough share of units with fraud.")] = 0.01,
    features: Annotated[int, Option(metavar="N", min=1, max=500, help="How many numbers, without --schema.")] = 30,
    schema: Annotated[Path | None, Option(metavar="FILE", help="The agreed schema.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the plan as one JSON object.")] = False,
) -> None:
    """Show how a run would divide its budget, and the noise that follows. Nothing is spent, and no bank is asked."""
    from fedvigil.planning import plan_run
    from participant.tables.schema_file import read_schema
    from shared.options.presets import resolve
    from shared.schema import Column, Schema

    sizes = size or [50_000]
    if len(sizes) == 1:
        sizes *= banks or 5
    elif banks not in (None, len(sizes)):
        raise SettingsError(f"--banks is {banks} but there are {len(sizes)} sizes; give one --size, or one for each")
    numbers = tuple(Column(name=f"number {place}") for place in range(features))
    agreed = read_schema(schema) if schema else Schema(label="fraud", columns=numbers)
    made = plan_run(resolve(options), agreed, sizes, fraud_rate)
    assumed = f"{len(sizes)} banks, {sum(sizes):,} units, {fraud_rate:.2%} fraud and {len(agreed.columns)} features"
    print(made.model_dump_json() if as_json else f"For {assumed}:\n\n{_describe(made)}")


def _describe(made: Plan) -> str:
    lines = [f"{'stage':<12}{'rounds':>7}{'training μ²':>13}{'holdout μ²':>12}{'ε so far':>10}  noise in a round"]
    lines += map(_row, made.stages)
    if made.textbook_noise:
        ours = max(stage.most_noise for stage in made.stages if stage.stage == "training")
        lines += [
            "",
            "Noise is the σ that a bank adds, in units of the most that one unit can move the sum.",
            f"The textbook split, ε ÷ (rounds × banks), would add {made.textbook_noise:,.1f} in each round of "
            f"training: {made.textbook_noise / ours:.1f} times as much.",
        ]
    outlook = made.forecast
    lines += ["", f"Forecast: {outlook.verdict}; {outlook.summary}.", *(f"  - {advice}" for advice in outlook.advice)]
    return "\n".join(lines)


def _row(stage: StagePlan) -> str:
    start = f"{stage.stage:<12}{stage.rounds:>7}"
    if stage.epsilon_so_far is None:
        return f"{start}{'-':>13}{'-':>12}{'-':>10}  none"
    noise = " to ".join(dict.fromkeys(f"{noise:,.1f}" for noise in (stage.least_noise, stage.most_noise)))
    return f"{start}{stage.training_share:>13.1%}{stage.holdout_share:>12.1%}{stage.epsilon_so_far:>10.3f}  {noise}"
