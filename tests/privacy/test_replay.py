"""Every learner and unit, on data sets that differ, with the releases frozen."""

import pytest

from coordinator.learners.registry import LEARNERS
from tests.privacy.neighbours import UNIT_POLICIES, odd_banks, with_unit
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

    neighbours = {
        f"one more {part} unit, fraud {fraud}": with_unit(recording.records, part, fraud)
        for part, fraud in [("training", True), ("training", False), ("holdout", True)]
    }
    for name, records in (neighbours | odd_banks(unit)).items():
        distances, bounds, prices = recording.replay(records, tmp_path / name)  # fails at the first byte that differs
        assert distances[1:].any(), f"{name}: the difference reached nothing but the counts"
        if name in neighbours or unit == "institution":  # for which any other data set is a neighbour
            shifts = distances / bounds / (2 if unit == "institution" else 1)
            assert shifts.max() <= 1 + 1e-9, name
            # A vector that moves by a share s of its sensitivity spends s² of its μ².
            assert shifts**2 @ prices <= recording.charged * (1 + 1e-9), name
