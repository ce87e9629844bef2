"""Attack the gate, and report how much privacy it is proved to lose.

    python -m benchmarks.privacy_audit --trials 5000

Each case is a bank with and without a worst-case unit. The attacker knows both data sets, sees one release, and guesses
which it came from. Its error rates, with Clopper-Pearson limits, bound μ from below, and so ε. The same attack is run
on two builds that are broken on purpose, to show that it would notice.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args
from unittest.mock import patch

from scipy.special import betaincinv, ndtri

from benchmarks.privacy_audit_cases import CASES, DELTA, Case
from participant.privacy.block import Block
from participant.privacy.clipping import BoundedSum, clipped_sum
from shared.accounting import epsilon_of
from shared.arrays import Floats
from shared.mechanism import Mechanism, calibrate

Build = Literal["real", "half the noise", "no clip"]
REHEARSALS = 100


@dataclass(frozen=True)
class Finding:
    false_alarms: float  # the share of releases without the unit that were taken to have it
    misses: float
    epsilon: float  # a lower bound at DELTA, for a mechanism whose errors trade off as a Gaussian's do


def audit(case: Case, epsilon: float, trials: int, confidence: float, build: Build = "real") -> Finding:
    with _built(build):
        # The attacker rehearses on its own copies with next to no noise. Its rule is fixed before the trials.
        without, with_unit = (releases.mean(axis=0) for releases in case.releases(1000, REHEARSALS))
        direction = with_unit - without
        threshold = direction @ (with_unit + without) / 2
        absent, present = (releases @ direction > threshold for releases in case.releases(epsilon, trials))
    false_alarms, misses = int(absent.sum()), int((~present).sum())
    mu = -sum(ndtri(_at_most(errors, trials, (1 + confidence) / 2)) for errors in (false_alarms, misses))
    return Finding(false_alarms / trials, misses / trials, epsilon_of(max(float(mu), 0.0) ** 2, DELTA))


def _at_most(errors: int, trials: int, confidence: float) -> float:
    """The Clopper-Pearson upper limit of a rate."""
    return 1.0 if errors == trials else float(betaincinv(errors + 1, trials - errors, confidence))


@contextmanager
def _built(build: Build) -> Iterator[None]:
    def halved(*settings: Any) -> Mechanism:
        mechanism = calibrate(*settings)
        return replace(mechanism, sigma=mechanism.sigma / 2)

    def unclipped_sum(query: BoundedSum, blocks: list[Block]) -> Floats:
        return clipped_sum(replace(query, bound=math.inf), blocks)

    def unclipped(vector: Floats, bound: float) -> Floats:
        return vector

    match build:
        case "real":
            yield
        case "half the noise":
            with patch("shared.protocol.terms.calibrate", halved):
                yield
        case "no clip":
            with (
                patch("participant.privacy.gate.clipped_sum", unclipped_sum),
                patch("participant.privacy.gate.clip", unclipped),
                patch("participant.training.train.clip", unclipped),
            ):
                yield


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=5000, help="releases from each of the two data sets")
    parser.add_argument("--epsilon", type=float, default=1.0, help="the claim")
    parser.add_argument("--confidence", type=float, default=0.99, help="of each lower bound")
    asked = parser.parse_args()
    print(f"The claim is ε = {asked.epsilon:g} at δ = {DELTA:g}. Lower bounds, each {asked.confidence:.1%} certain:")
    print("\n| Case | Attacker is right | Real build | Half the noise | No clip |\n|---|---|---|---|---|")
    passed = True
    for name, case in CASES.items():
        real, *broken = (audit(case, asked.epsilon, asked.trials, asked.confidence, build) for build in get_args(Build))
        bounds = " | ".join(f"{finding.epsilon:.2f}" for finding in (real, *broken))
        print(f"| {name} | {1 - (real.false_alarms + real.misses) / 2:.1%} | {bounds} |", flush=True)
        passed &= real.epsilon <= asked.epsilon < min(finding.epsilon for finding in broken)
    print("\nThe claim stands, and both broken builds were caught." if passed else "\nThe audit FAILED.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
