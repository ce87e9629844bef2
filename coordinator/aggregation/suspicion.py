"""Evidence against a bank, gathered over the rounds of one run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from shared.arrays import Floats

UNUSUAL = 3.0  # an anomaly above this raises the score, and one below lowers it
LARGEST_STEP = 2.0
FLAG_AT = 5.0  # above two steps: it takes three rounds


@dataclass(frozen=True)
class Suspicion:
    """It follows from the run's releases alone, so replaying them rebuilds it."""

    score: float = 0.0
    history: Mapping[str, Floats] = field(default_factory=dict, repr=False, compare=False)  # pulls, by sum

    @property
    def flagged(self) -> bool:
        return self.score >= FLAG_AT

    def after(self, anomaly: float, history: Mapping[str, Floats]) -> "Suspicion":
        """A cumulative sum of doublings past the unusual, which never falls below 0."""
        step = min(math.log2(max(anomaly, 1.0) / UNUSUAL), LARGEST_STEP)
        return Suspicion(max(self.score + step, 0.0), {**self.history, **history})
