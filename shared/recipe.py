"""How features are made from a transaction log. It is part of the agreed schema, so every bank computes the same."""

import hashlib
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.features.columns import meanings
from shared.message import Message

Days = Annotated[int, Field(ge=1, le=3660)]
Hour = Annotated[int, Field(ge=0, le=23)]
Money = Annotated[float, Field(ge=0.01, le=1e12)]

RECIPE_COLUMN = "fedvigil_recipe"  # in a saved table of features, it holds the fingerprint of their recipe


class Recipe(Message):
    format: Literal[1] = 1
    per: Literal["account", "transaction"] = Field("account", description="What one row of features describes.")
    windows: tuple[Days, ...] = Field((1, 7, 30), min_length=1, max_length=8)
    history: Days = Field(90, description="How far back an account's own past reaches.")
    night: tuple[Hour, Hour] = Field((22, 6), description="From and until which hour, in each bank's time zone.")
    round_to: Money = Field(100.0, description="A round amount is a multiple of this.")
    threshold: Money = Field(10_000.0, description="The reporting threshold.")
    near: float = Field(0.1, gt=0, lt=1, description="How far under the threshold is just under, as a share of it.")
    pass_through_hours: int = Field(24, ge=1, le=8760)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if list(self.windows) != sorted(set(self.windows)):
            raise ValueError(f"the windows {list(self.windows)} must rise, with no repeats")
        if self.history <= self.windows[-1]:
            raise ValueError(f"`history` ({self.history} days) must be longer than the longest window")
        if self.night[0] == self.night[1]:
            raise ValueError("`night` must start and end at different hours")
        return self

    @property
    def fingerprint(self) -> str:
        """It starts with a letter, so that no spreadsheet takes it for a number."""
        return f"r{self.format}-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:10]}"

    @property
    def features(self) -> dict[str, str]:
        """The name of every column that the recipe makes, with its meaning in plain words."""
        return meanings(self)
