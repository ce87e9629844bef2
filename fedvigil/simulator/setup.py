"""A simulation's own settings, as opposed to the options of the run that it makes."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from shared.errors import SettingsError
from shared.message import Message
from shared.options.presets import resolve
from shared.options.run import MAX_BANKS, RunOptions
from shared.options.validation import validated
from shared.schema import fold


class Setup(Message):
    label: str | None = None
    unit: str | None = None
    ignore: tuple[str, ...] = ()
    banks: int | None = Field(None, ge=1, le=MAX_BANKS)
    concentration: float = Field(1.0, ge=0.01, le=1e6)
    attack: str | None = None
    attackers: int | None = Field(None, ge=0)
    processes: bool = False
    editions: bool = True
    report: dict[str, Any] = Field({}, description="The options of each bank's own report")

    @field_validator("ignore", mode="before")
    @classmethod
    def _allow_one_name(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @property
    def not_features(self) -> list[str]:
        others = (self.unit, self.report.get("incumbent"), self.report.get("time"))
        return [*self.ignore, *(name for name in others if isinstance(name, str))]

    def dishonest(self, banks: list[str]) -> list[str]:
        if self.attack is None:
            if self.attackers:
                raise SettingsError(f"there are {self.attackers} attackers but no attack; name one with --attack")
            return []
        from fedvigil.simulator.attacks.registry import ATTACKS

        if self.attack not in ATTACKS:
            raise SettingsError(f"there is no attack {self.attack!r}; choose from {', '.join(ATTACKS)}")
        count = 1 if self.attackers is None else self.attackers
        if count >= len(banks):
            raise SettingsError(f"{count} of {len(banks)} banks cannot attack; at least one must be honest")
        return banks[:count]


def sort_out(given: Mapping[str, Any]) -> tuple[Setup, RunOptions]:
    """Divide the user's settings between the simulation and its run, and check both."""
    setup = validated(Setup, {name: value for name, value in given.items() if name in Setup.model_fields})
    if setup.label and fold(setup.label) in map(fold, setup.not_features):
        raise SettingsError(f"{setup.label!r} is the label, so it cannot also be the unit or be left out")
    rest = {name: value for name, value in given.items() if name not in Setup.model_fields}
    if rest.get("epsilon", 0) is None:
        raise SettingsError("epsilon is None; to train without privacy, say privacy=False")
    options = resolve({"privacy_unit": "customer" if setup.unit else "row"} | rest)
    if options.privacy_unit != "institution" and (options.privacy_unit == "customer") != bool(setup.unit):
        raise SettingsError("the privacy unit is the customer if, and only if, --unit names the customer column")
    return setup, options
