"""Named recipes. A preset only fills in options, and any option given beside it wins."""

from collections.abc import Mapping
from typing import Any

from shared.errors import SettingsError
from shared.options.run import RunOptions
from shared.options.validation import validated

PRESETS: dict[str, dict[str, Any]] = {
    # Unweighted, the mean loss of a rare class is so flat that λ = 0.02 would leave no coefficient standing.
    "aml-logistic": {
        "model": "logistic",
        "training": {"l1": 0.02, "rebalance": "class-weights", "fraud_weight": "balanced"},
    },
    "fraud-smote": {
        "model": "mlp",
        "rounds": 50,
        "training": {"rebalance": "smote", "local_epochs": 2, "client_fraction": 0.4, "learning_rate": 0.01},
        "evaluation": {"early_stopping": True},
    },
}


def resolve(raw: Mapping[str, Any]) -> RunOptions:
    """Check a run's options, laid over those of the preset that `raw["preset"]` names, if any."""
    given = dict(raw)
    name = given.pop("preset", None)
    if name is not None and not (isinstance(name, str) and name in PRESETS):
        raise SettingsError(f"preset: there is no preset {name!r:.60}; choose one of {', '.join(PRESETS)}")
    options = given if name is None else _overlay(PRESETS[name], given)
    if name and isinstance(training := given.get("training", {}), Mapping):
        options["training"] = options["training"] | dict.fromkeys(_unsuited(options) - training.keys())
    return validated(RunOptions, options)


def _unsuited(options: Mapping[str, Any]) -> set[str]:
    """The preset's training options that the user's own choices rule out."""
    unsuited = set() if options["training"]["rebalance"] == "class-weights" else {"fraud_weight"}
    # A rate that suits thousands of small steps would leave a private run's few large ones where they began.
    if options.get("privacy", True) and options.get("privacy_unit") != "institution":
        unsuited.add("learning_rate")
    if any(options.get(name) for name in ("secure_aggregation", "quorum", "tolerance")):
        unsuited.add("client_fraction")  # these are set with all the banks in mind
    return unsuited


def _overlay(base: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    sections = {
        name: _overlay(base[name], value)
        for name, value in given.items()
        if isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
    }
    return {**base, **given, **sections}
