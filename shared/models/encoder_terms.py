"""The four ways in which a raw value becomes a number that a model can weigh. Each is bounded, whatever the value."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from shared.arrays import Floats
from shared.message import Message
from shared.schema import MAX_CATEGORIES, MAX_COLUMNS

SLOPE_LIMIT = 8.0  # in spreads: fraud lives in the tails, so they are bent late and never cut off
FAR = 1e6  # spreads from the centre beyond which a slope is flat to float64

Place = Annotated[float, Field(ge=-1e30, le=1e30)]
Width = Annotated[float, Field(ge=1e-30, le=1e30)]


class Term(Message):
    """Its value is (`shape` − `offset`) × `scale`, and 0 where `shape` is blank."""

    input: int = Field(ge=0, lt=MAX_COLUMNS)
    offset: float = Field(0.0, ge=-SLOPE_LIMIT, le=SLOPE_LIMIT)
    scale: float = Field(1.0, ge=1e-3, le=1e3)

    @abstractmethod
    def shape(self, column: Floats) -> Floats:
        """A new array, with NaN where the term says nothing about a blank."""

    def values(self, column: Floats, has_blanks: bool = True) -> Floats:
        with np.errstate(over="ignore"):
            values = self.shape(column)
        values -= self.offset
        values *= self.scale
        if has_blanks:
            values[np.isnan(values)] = 0.0
        return values


class Slope(Term):
    """z / √(1 + (z / SLOPE_LIMIT)²), where z = (value − `centre`) / `spread`, held within ±FAR."""

    kind: Literal["slope"] = "slope"
    centre: Place
    spread: Width

    def shape(self, column: Floats) -> Floats:
        z = _within(column, self.centre, self.spread, -FAR, FAR)
        bend = z * z
        bend *= SLOPE_LIMIT**-2
        bend += 1
        z /= np.sqrt(bend, out=bend)
        return z


class Ramp(Term):
    """0 up to `start`, 1 from `start` + `width`, and a straight line between."""

    kind: Literal["ramp"] = "ramp"
    start: Place
    width: Width

    def shape(self, column: Floats) -> Floats:
        return _within(column, self.start, self.width, 0.0, 1.0)


class Level(Term):
    """1 where a category or boolean has this code, and otherwise 0, also for a blank."""

    kind: Literal["level"] = "level"
    code: int = Field(ge=0, le=MAX_CATEGORIES)

    def shape(self, column: Floats) -> Floats:
        return np.asarray(column == self.code, dtype=np.float64)


class Blank(Term):
    """1 for a blank, and otherwise 0."""

    kind: Literal["blank"] = "blank"

    def shape(self, column: Floats) -> Floats:
        return np.where(np.isnan(column), np.ones_like(self.offset), 0.0)  # in a stack, as many rows as offsets


def _within(column: Floats, origin: float, unit: float, low: float, high: float) -> Floats:
    units = np.subtract(column, origin, dtype=np.float64)
    units *= 1 / unit
    return units.clip(low, high, out=units)


AnyTerm = Annotated[Slope | Ramp | Level | Blank, Field(discriminator="kind")]
