"""How a bound and an amount of μ² become a noise level. The gate adds this noise; the coordinator allows for it."""

import math
from dataclasses import dataclass
from typing import Literal

PrivacyUnit = Literal["row", "customer", "institution"]

FINENESS = 2.0**-20


@dataclass(frozen=True)
class Mechanism:
    sensitivity: float
    sigma: float
    grid: float  # sums and noise are whole multiples of this, so the low bits of a float tell nothing


EXACT = Mechanism(sensitivity=math.inf, sigma=0.0, grid=FINENESS)


def calibrate(bound: float, length: int, mu2: float, unit: PrivacyUnit, sharers: int = 1) -> Mechanism:
    """The mechanism for a sum of `length` numbers in which each unit's vector has a norm of at most `bound`.

    Inside a secure sum, `sharers` honest banks add the noise together, so each adds σ/√sharers.
    """
    mu = math.sqrt(mu2)
    # An institution is replaced, not removed: its vector can swing from one side of the ball to the other.
    reach = 2 * bound if unit == "institution" else bound
    # 32 ≥ √sharers for any consortium, so that all banks of a secure sum get the same grid, and it is fine enough.
    grid = 2.0 ** math.floor(math.log2(reach * min(1.0, 1 / (32 * mu)) * FINENESS))
    # Rounding moves each coordinate of two neighbouring sums up to one step apart; FINENESS covers float64 error.
    sensitivity = reach * (1 + FINENESS) + grid * math.sqrt(length)
    return Mechanism(sensitivity, sensitivity / mu / math.sqrt(sharers), grid)
