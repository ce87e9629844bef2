"""Banks train one fraud model together without sharing a record.

>>> result = fedvigil.simulate(["north.csv", "south.csv", "west.csv"], label="fraud", out="run")
>>> fedvigil.load_model(result.model).predict_proba(new_rows)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from shared.errors import DataError, FedvigilError, ModelFileError, RunFailed, SettingsError
from shared.version import __version__

if TYPE_CHECKING:
    from fedvigil.model import load_model
    from fedvigil.remote import Remote
    from fedvigil.simulator.simulation import Simulation, simulate

# Loaded on first use, so that the command line starts at once.
_HOMES = {
    "Remote": "fedvigil.remote",
    "Simulation": "fedvigil.simulator.simulation",
    "load_model": "fedvigil.model",
    "simulate": "fedvigil.simulator.simulation",
}

__all__ = [
    "DataError",
    "FedvigilError",
    "ModelFileError",
    "Remote",
    "RunFailed",
    "SettingsError",
    "Simulation",
    "__version__",
    "load_model",
    "simulate",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fedvigil' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
