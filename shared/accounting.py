"""The one accountant: Gaussian differential privacy (Dong, Roth and Su).

A release with sensitivity Δ and noise σ has μ = Δ/σ. μ² adds up, also when each amount is chosen adaptively under a
cap fixed in advance, and ε follows from the total. No amplification by sampling is claimed.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

from pydantic import Field

from shared.message import Message

Part = Literal["training", "holdout", "all"]
HOLDOUT_SHARE = 0.2
PART_SHARES: dict[Part, float] = {"training": 1 - HOLDOUT_SHARE, "holdout": HOLDOUT_SHARE, "all": 1.0}


class Cost(Message):
    """The μ² paid by a training unit and by a holdout unit. No unit is both, so the larger one counts."""

    training: float = Field(0.0, ge=0)
    holdout: float = Field(0.0, ge=0)

    @classmethod
    def on(cls, part: Part, mu2: float) -> Cost:
        return cls(training=0.0 if part == "holdout" else mu2, holdout=0.0 if part == "training" else mu2)

    @property
    def mu2(self) -> float:
        return max(self.training, self.holdout)

    def __add__(self, other: Cost) -> Cost:
        return Cost(training=self.training + other.training, holdout=self.holdout + other.holdout)

    def __mul__(self, factor: float) -> Cost:
        return Cost(training=self.training * factor, holdout=self.holdout * factor)


def delta_at(mu: float, epsilon: float) -> float:
    """The δ of a μ-Gaussian mechanism at ε: Φ(μ/2 − ε/μ) − e^ε·Φ(−μ/2 − ε/μ)."""
    near, far = epsilon / mu - mu / 2, epsilon / mu + mu / 2
    if far < 35:
        return _upper_tail(near) - math.exp(epsilon) * _upper_tail(far)
    # e^ε overflows out here. The second term is φ(near) times Mills' ratio, whose lower bound errs on the safe side.
    return _upper_tail(near) - math.exp(-near * near / 2) / math.sqrt(2 * math.pi) * far / (far * far + 1)


@lru_cache(maxsize=4096)
def epsilon_of(mu2: float, delta: float) -> float:
    """The least ε that a total of μ² guarantees at δ, rounded up."""
    mu = math.sqrt(mu2)
    if mu == 0 or delta_at(mu, 0.0) <= delta:
        return 0.0
    return _bracket(lambda epsilon: delta_at(mu, epsilon) <= delta)[1]


@lru_cache(maxsize=256)
def mu2_for(epsilon: float, delta: float) -> float:
    """The most μ² that stays within (ε, δ), rounded down far enough that `epsilon_of` never exceeds ε."""
    return _bracket(lambda mu: delta_at(mu, epsilon) > delta)[0] ** 2 * (1 - 1e-9)


def _upper_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def _bracket(is_past: Callable[[float], bool]) -> tuple[float, float]:
    """Two close positive numbers on either side of the point where `is_past` turns true."""
    low, high = 0.0, 1.0
    while not is_past(high):
        low, high = high, 2 * high
    while high - low > 1e-13 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if is_past(middle) else (middle, high)
    return low, high
