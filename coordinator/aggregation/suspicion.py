"""Evidence against a bank, gathered over the rounds of one run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from shared.arrays import Floats

UNUSUAL = 2.0  # an anomaly above this raises the score, and one below lowers it
LARGEST_STEP = 2.0
FLAG_AT = 5.0  # more than two steps, so it takes three rounds
MOST_LEEWAY = 5.0
INCREDIBLE = 20.0


@dataclass(frozen=True)
class Suspicion:
    """It follows from the run's releases alone, so replaying them rebuilds it."""

    score: float = 0.0
    leeway: float | None = None  # what the bank's anomalies are divided by; set in its first round
    history: Mapping[str, Floats] = field(default_factory=dict, repr=False, compare=False)  # its pulls, by sum

    @property
    def flagged(self) -> bool:
        return self.score >= FLAG_AT

    def after(self, anomaly: float, history: Mapping[str, Floats]) -> Suspicion:
        """Add the number of doublings by which the anomaly is past the unusual, and never fall below 0.

        A run's first round is the counts. A bank that reports an unusual but credible fraud rate there will be about
        as unusual in every later sum, and is not blamed for it.
        """
        leeway = self.leeway or (min(max(anomaly, 1.0), MOST_LEEWAY) if anomaly < INCREDIBLE else 1.0)
        step = min(math.log2(max(anomaly / leeway, 1.0) / UNUSUAL), LARGEST_STEP)
        return Suspicion(max(self.score + step, 0.0), leeway, {**self.history, **history})
