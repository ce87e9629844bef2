"""How many clean and how many fraudulent units a bank has. Every run asks this first."""

import math
from dataclasses import dataclass
from typing import Literal

from shared.queries.query import Query


class Counts(Query):
    """(clean, fraud). A customer adds 1 in all, divided as their rows are."""

    kind: Literal["counts"] = "counts"

    @property
    def length(self) -> int:
        return 2

    @property
    def bound(self) -> float:
        return 1.0


@dataclass(frozen=True)
class ReleasedCounts:
    """A bank's noised counts of all its units: the only sizes that either side may divide by."""

    clean: float
    fraud: float
    noise: float
    is_one_unit: bool = False  # an institution releases means, so its size is 1

    @property
    def size(self) -> float:
        # Noise can take a small bank's count to zero or below.
        return 1.0 if self.is_one_unit else max(self.clean + self.fraud, self.noise, 1.0)

    def offset(self, fraud_rate: float) -> float:
        """What the bank adds to log-odds, so that having more fraud than the consortium does not read as disagreeing.

        It is half of the difference, since the bank's customers may explain the rest, and it fades to 0 as the counts
        drown in their noise.
        """
        if self.is_one_unit:
            return 0.0
        doubt, expected = self.noise + 5, fraud_rate * self.size
        fraud_ratio = (max(self.fraud, 0.0) + doubt) / (expected + doubt)
        clean_ratio = (max(self.clean, 0.0) + doubt) / (self.size - expected + doubt)
        return math.log(fraud_ratio / clean_ratio) / 2
