"""Every learner and unit, on data sets that differ, with the releases frozen."""

import numpy as np
import pytest

from coordinator.learners.registry import LEARNERS
from tests.privacy.neighbours import UNIT_POLICIES, halves, odd_banks, with_unit
from tests.privacy.recording import Recording


def logistic(**training):
    return {"model": "logistic", "training": training}


EPSILON = 50  # so that at this size learners take the paths that they take on large data
RUNS = {
    **{f"{model}-{unit}": (unit, {"model": model}) for model in LEARNERS for unit in UNIT_POLICIES},
    **{f"smote-{unit}": (unit, logistic(rebalance="smote")) for unit in UNIT_POLICIES},
    "batches-weights-top-k": (
        "customer",
        logistic(batch_size=100, local_epochs=2, rebalance="class-weights", top_k=0.3),
    ),
    "adaptive-clip": ("institution", logistic(adaptive_clip=True)),
    "masked-sums": ("customer", {"secure_aggregation": True}),
    "masked-updates": ("row", {"secure_aggregation": True, "model": "logistic"}),
}


@pytest.mark.parametrize("run", RUNS)
def test_records_reach_the_coordinator_only_through_the_gate_and_within_the_charge(
    run, consortium, known_secret, tmp_path
):
    unit, options = RUNS[run]
    policy = {"run_epsilon": EPSILON, "lifetime_epsilon": EPSILON, "allow_shared_noise": True, **UNIT_POLICIES[unit]}
    members = consortium(3 if options.get("secure_aggregation") else 1, **policy)
    recording = Recording().record(members, unit, {"rounds": 2, "epsilon": EPSILON} | options)

    recorded = [passage.exact for passage in recording.passages]
    bounds, _, prices = np.array([passage.settings for passage in recording.passages]).T

    neighbours = {f"one more {part} unit": with_unit(recording.records, part) for part in ("training", "holdout")}
    for name, records in (neighbours | odd_banks(unit)).items():
        replayed = recording.replay(records, tmp_path / name)
        distances = np.array([np.linalg.norm(new - old) for new, old in zip(replayed, recorded, strict=True)])
        assert distances[1:].any(), f"{name}: the difference reached nothing but the counts"
        if name in neighbours or unit == "institution":  # for which any other data set is a neighbour
            shifts = distances / bounds / (2 if unit == "institution" else 1)
            assert shifts.max() <= 1 + 1e-9, name
            # A vector that moves by a share s of its sensitivity spends s² of its μ².
            assert shifts**2 @ prices <= recording.charged * (1 + 1e-9), name

    if unit != "institution":
        # If any unit's vector or draw depended on another unit, the sums of two halves would not add up to the whole.
        plays = [recording.replay(half, tmp_path / str(n)) for n, half in enumerate(halves(recording.records))]
        for first, second, whole, bound in zip(*plays, recorded, bounds, strict=True):
            assert np.linalg.norm(first + second - whole) <= 1e-9 * bound
