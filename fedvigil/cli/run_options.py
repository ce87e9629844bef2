"""The flags that set a run's options, shared by every command that starts or plans a run."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fedvigil.cli.flags import with_flags
from shared.errors import SettingsError


def gather(
    config: Annotated[Path | None, Option(metavar="RUN.toml", help="Run options as a file; flags win over it.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="aml-logistic or fraud-smote.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="scorecard (default), logistic, trees, mlp, ...")] = None,
    epsilon: Annotated[float | None, Option(help="The most that the run may cost a unit. [default: 1]")] = None,
    no_privacy: Annotated[bool, Option("--no-privacy", help="Neither clip nor add noise.")] = False,
    privacy_unit: Annotated[str | None, Option(metavar="UNIT", help="row, customer or institution.")] = None,
    rounds: Annotated[int | None, Option(help="Training rounds; by default the learner chooses.")] = None,
    aggregator: Annotated[str | None, Option(metavar="NAME", help="The robust rule; `mean` is plain FedAvg.")] = None,
    tolerance: Annotated[int | None, Option(help="Dishonest banks to withstand.")] = None,
    secure_aggregation: Annotated[bool, Option("--secure-aggregation", help="Mask releases, and share noise.")] = False,
    seed: Annotated[int | None, Option(help="Seeds public choices. Never the noise.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other option, as in training.local_epochs=3.")
    ] = None,
) -> dict[str, Any]:
    """The options as the user gave them, ready for `shared.options.presets.resolve`."""
    if no_privacy and epsilon is not None:
        raise SettingsError("--epsilon and --no-privacy contradict each other; give one of them")
    options = _read(config) if config else {}
    for setting in settings or ():
        _assign(options, setting)
    if no_privacy:
        options.pop("epsilon", None)
    flags = {
        "preset": preset,
        "model": model,
        "epsilon": epsilon,
        "privacy": False if no_privacy else True if epsilon is not None else None,
        "privacy_unit": privacy_unit,
        "rounds": rounds,
        "aggregator": aggregator,
        "tolerance": tolerance,
        "secure_aggregation": secure_aggregation or None,
        "seed": seed,
    }
    return options | {name: value for name, value in flags.items() if value is not None}


with_run_options = with_flags("options", gather)


def _read(path: Path) -> dict[str, Any]:
    from participant.toml_file import read_toml

    options = {name.replace("-", "_"): value for name, value in read_toml(path).items()}
    for name in ("privacy", "editions"):  # a file may spell these as the flags do
        if isinstance(options.get(f"no_{name}"), bool):
            options[name] = not options.pop(f"no_{name}")
    return options


def _assign(options: dict[str, Any], setting: str) -> None:
    key, equals, text = setting.partition("=")
    if not equals:
        raise SettingsError(f"--set {setting!r} has no value; write KEY=VALUE")
    *sections, name = key.strip().replace("-", "_").split(".")
    for section in sections:
        options = options.setdefault(section, {})
        if not isinstance(options, dict):
            raise SettingsError(f"--set {setting!r}: {section} is not a section")
    try:
        options[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        options[name] = text  # a bare word
