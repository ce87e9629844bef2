"""Business rules that hold a version for a human to look at."""

from typing import Literal, Self

from pydantic import Field, model_validator

from shared.message import Message
from shared.schema import MAX_COLUMNS, Text


class Rule(Message):
    """What a feature's coefficient may do: the change in log-odds for one typical spread of the feature."""

    feature: Text
    sign: Literal["positive", "negative"] | None = Field(None, description="The direction that the business expects.")
    bound: float | None = Field(None, gt=0, description="The largest magnitude.")
    largest_change: float | None = Field(None, gt=0, description="The largest change from one version to the next.")

    @model_validator(mode="after")
    def _check_something(self) -> Self:
        if self.sign is None and self.bound is None and self.largest_change is None:
            raise ValueError(f"the rule for {self.feature!r} checks nothing; give it a sign, bound or largest_change")
        return self


class ReviewOptions(Message):
    rules: tuple[Rule, ...] = Field((), max_length=3 * MAX_COLUMNS)
    hold_sign_flips: bool = Field(True, description="Hold a version in which a large coefficient changes its sign.")
    large_coefficient: float = Field(1.0, gt=0, description="The magnitude, before and after, that makes a flip large.")
