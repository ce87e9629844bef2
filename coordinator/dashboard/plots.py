"""The geometry of line charts. Templates draw it as SVG, so a page needs no script and prints as it looks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from coordinator.dashboard.rendering import figure

Point = tuple[float, float]

_SUFFIXES = ((1e9, "bn"), (1e6, "m"), (1e3, "k"))


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def over(cls, title: str, values: Iterable[float], steps: int = 5, smallest_step: float = 0.0) -> Axis:
        """Just wide enough for the values, with ticks at round numbers."""
        low, *_, high = sorted(list(values) * 2)
        high = max(high, low + max(smallest_step, abs(low) * 1e-6, 1e-9))
        rough = (high - low) / steps
        power = 10.0 ** math.floor(math.log10(rough))
        step = max(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999), smallest_step)
        marks = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
        return cls(title, low, high, [(mark * step, _short(mark * step)) for mark in marks])

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def _short(value: float) -> str:
    size, suffix = next((pair for pair in _SUFFIXES if abs(value) >= pair[0]), (1.0, ""))
    return figure(value / size + 0.0, ".5g") + suffix


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    has_dots: bool = False
    band: Sequence[Point] = ()  # the outline of an interval around the line


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]
    levels: Sequence[tuple[float, str]] = ()  # dashed horizontal lines, with their labels
    marks: Sequence[tuple[Point, str]] = ()
    size: Point = (560, 270)
    margins: tuple[int, int, int, int] = field(default=(14, 14, 40, 52))  # top, right, bottom, left

    def across(self, value: float) -> float:
        _, right, _, left = self.margins
        return round(left + self.x.share(value) * (self.size[0] - left - right), 1)

    def down(self, value: float) -> float:
        top, _, bottom, _ = self.margins
        return round(top + (1 - self.y.share(value)) * (self.size[1] - top - bottom), 1)

    def path(self, points: Sequence[Point]) -> str:
        return " ".join(f"{self.across(x)},{self.down(y)}" for x, y in points)
