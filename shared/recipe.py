"""How features are made from a transaction log. It is part of the agreed schema, so every bank computes the same."""

import hashlib
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.message import Message

Days = Annotated[int, Field(ge=1, le=3660)]
Hour = Annotated[int, Field(ge=0, le=23)]
Money = Annotated[float, Field(ge=0.01, le=1e12)]

RECIPE_COLUMN = "fedvigil_recipe"  # in a saved table of features, it holds the fingerprint of their recipe

# Each feature's name, and what a reason calls it.
WINDOW_FEATURES = {
    "count": "number of transactions",
    "mean_amount": "mean amount",
    "night_share": "share of transactions at night",
    "counterparties": "number of counterparties",
    "inflow_outflow_ratio": "ratio of money in to money out",
    "concentration": "concentration on few counterparties",
    "pass_through": "share of outflow that closely follows an inflow",
    "round_share": "share of round amounts",
    "near_threshold_share": "share of amounts just under the reporting threshold",
    "change": "turnover against the account's own past",
}
TRANSACTION_FEATURES = {
    "transaction_amount": "amount",
    "is_inflow": "money coming in",
    "is_night": "made at night",
    "is_round": "round amount",
    "is_near_threshold": "just under the reporting threshold",
    "is_new_counterparty": "first dealing with this counterparty",
    "hours_since_previous": "hours since the previous transaction",
    "amount_to_usual": "amount against the account's usual",
}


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
        windowed = {
            f"{name}_{days}d": f"{words} in the last {'day' if days == 1 else f'{days} days'}"
            for days in self.windows
            for name, words in WINDOW_FEATURES.items()
        }
        return (TRANSACTION_FEATURES if self.per == "transaction" else {}) | windowed
