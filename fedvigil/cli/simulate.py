"""`fedvigil simulate`."""

import json
import signal
import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fedvigil.cli.flags import with_flags
from fedvigil.cli.progress import describe, show_round
from fedvigil.cli.run_options import with_run_options
from fedvigil.cli.table_options import with_reading_options

if TYPE_CHECKING:
    from fedvigil.simulator.simulation import Simulation


def _report(
    incumbent: Annotated[str | None, Option(metavar="COLUMN", help="Today's detector's scores, to compare.")] = None,
    value: Annotated[str | None, Option(metavar="COLUMN", help="Money at stake, for the banks' reports.")] = None,
    segment: Annotated[str | None, Option(metavar="COLUMN", help="Break the banks' reports down by it.")] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Report on the latest period, and on drift.")] = None,
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="What that column counts, if numbers.")] = None,
    alert_rate: Annotated[float | None, Option(help="The share of rows that a bank can review.")] = None,
) -> dict[str, Any]:
    return {name: given for name, given in locals().items() if given is not None}


@with_flags("report", _report)
@with_reading_options
@with_run_options
def simulate(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="One for each bank, or one with --banks.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the model, the audit log and the banks' files go.")],
    options: dict[str, Any],
    reading: dict[str, Any],
    report: dict[str, Any],
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column that marks fraud.")] = None,
    schema: Annotated[Path | None, Option(metavar="FILE", help="The agreed schema; else one is drafted.")] = None,
    unit: Annotated[str | None, Option(metavar="COLUMN", help="The customer column: protect whole customers.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out; may be repeated.")] = None,
    banks: Annotated[int | None, Option(metavar="N", help="Split the one file into N uneven banks.")] = None,
    concentration: Annotated[float | None, Option(help="Of that split; lower is more uneven. [default: 1]")] = None,
    attack: Annotated[str | None, Option(metavar="NAME", help="scale, signflip, labelflip, hide, ipm, ...")] = None,
    attackers: Annotated[int | None, Option(metavar="N", help="The first N banks attack. [default: 1]")] = None,
    processes: Annotated[bool, Option("--processes", help="A process for each service, over loopback HTTP.")] = False,
    no_editions: Annotated[bool, Option("--no-editions", help="Stop at the consortium model.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Train a model with a whole consortium on this machine."""
    from fedvigil.simulator.launch import Launch

    flags = {
        "label": label,
        "unit": unit,
        "ignore": ignore,
        "banks": banks,
        "concentration": concentration,
        "attack": attack,
        "attackers": attackers,
        "processes": processes or None,
        "editions": False if no_editions else None,
    }
    given = options | {name: value for name, value in flags.items() if value is not None}
    if report and isinstance(configured := options.get("report", {}), dict):
        given["report"] = configured | report
    # An orderly end removes the scratch copy of a large bank's records.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Launched first, so that the services load their code while this process loads its own.
    with closing(Launch()) if processes else nullcontext() as launch:
        from fedvigil.simulator.simulation import approve_sign_flips, run_simulation

        result = run_simulation(files, out, schema, reading, given, approve_sign_flips, show_round, launch)
    for version in result.held:
        evidence = "; ".join(hit.evidence for hit in version.hits)
        print(f"version {version.number} was held, and the simulation approved it: {evidence}", file=sys.stderr)
    print(json.dumps(_document(result)) if as_json else f"{describe(result.run)}\n\n{locations(result)}")


def locations(result: Simulation) -> str:
    lines = [f"Model      {result.model}", f"Audit log  {result.database}"]
    if result.bank_models:
        lines.append(f"Each bank's own edition, report and ledger are in {result.bank_models[0].parent.parent}")
    return "\n".join(lines)


def _document(result: Simulation) -> dict[str, Any]:
    return {
        "model": str(result.model),
        "bank_models": list(map(str, result.bank_models)),
        "bank_reports": list(map(str, result.bank_reports)),
        "database": str(result.database),
        "epsilon": result.epsilon,
        "rounds": result.rounds,
        "attackers": result.attackers,
        "flagged": [bank.bank for bank in result.run.banks if bank.flagged],
        "held": [version.model_dump(mode="json") for version in result.held],
        "run": result.run.model_dump(mode="json"),
    }
