"""Each attack sends what its name says, given banks that answer one at a time."""

import numpy as np
import pytest

from fedvigil.simulator.attacks.registry import poison_records
from fedvigil.simulator.attacks.wiretap import Wiretap
from participant.privacy.snapshot import Records
from shared.options.run import RunOptions
from shared.protocol.measure import Measure, Request
from shared.protocol.task import Task
from shared.protocol.terms import Terms
from shared.queries.counts import Counts
from shared.queries.histogram import Cells, Histogram
from shared.schema import Column, Schema

BANKS = tuple("abcdefghij")
SIZES = 1000.0 * np.array([3, 1, 2, 4, 5, 6, 7, 8, 9, 10])
COUNTS = np.outer(SIZES, [0.9, 0.1])
CELLS = np.outer(SIZES, np.linspace(0, 0.1, 20)) + 40 * np.random.default_rng(0).standard_normal((10, 20))
HONEST_MEAN = CELLS[3:].sum(axis=0) / SIZES[3:].sum()
COLUMNS = (Column(name="amount"),)


def sent(attack, rule="default"):
    """The counts and the histogram that the first three banks, the attackers, send."""
    schema = Schema(label="fraud", columns=COLUMNS)
    terms = Terms(run="0" * 16, agreed_schema=schema, options=RunOptions(aggregator=rule), banks=BANKS)
    histogram = Histogram(inputs=COLUMNS, cells=(Cells(input=0, edges=tuple(range(18))),))
    wiretap, rounds = Wiretap(attack, BANKS[:3]), []
    for number, (query, true) in enumerate([(Counts(), COUNTS), (histogram, CELLS)], 1):
        work = Measure(requests={"it": Request(query=query, part="all", mu2=40**-2)})
        task = Task(run=terms.run, round=number, stage="bins", work=work)
        rows = [wiretap.intercept(BANKS[row], task, terms, {"it": true[row]})["it"] for row in reversed(range(10))]
        np.testing.assert_array_equal(rows[::-1][3:], true[3:])
        rounds.append(np.array(rows[::-1][:3]))
    return rounds


def per_unit(row):
    return np.outer(SIZES[:3], row)


@pytest.mark.parametrize(
    ("attack", "counts", "cells"),
    [
        ("scale", COUNTS[:3], 10 * CELLS[:3]),
        ("signflip", COUNTS[:3], -10 * CELLS[:3]),
        ("nan", COUNTS[:3], np.nan),
        ("hide", COUNTS[:3], CELLS[:3]),
        ("inflate", 1000 * COUNTS[:3], 1000 * CELLS[:3]),
        ("ipm", COUNTS[:3], per_unit(-2 * HONEST_MEAN)),
        ("bins", per_unit([0.5, 0.5]), np.outer(CELLS[:3].mean(axis=1), np.ones(20))),
    ],
)
def test_a_forgery_is_as_documented(attack, counts, cells):
    for forged, expected in zip(sent(attack), (counts, cells), strict=True):
        np.testing.assert_allclose(forged, expected)


def test_alie_counts_its_accomplices():
    honest = CELLS[3:] / SIZES[3:, None]
    # Three of ten need three supporters, and 70% of a normal distribution is below 0.5244.
    np.testing.assert_allclose(sent("alie")[1], per_unit(honest.mean(axis=0) - 0.5244 * honest.std(axis=0)), atol=1e-3)


def test_the_adaptive_attacker_holds_back_only_where_the_rule_would_catch_it():
    pushes = {rule: (per_unit(HONEST_MEAN) - sent("adaptive-drift", rule)[1]).sum() for rule in ("mean", "multi-krum")}
    assert 0 < pushes["multi-krum"] < pushes["mean"] / 2


def test_poisoned_records_are_as_documented_and_the_originals_are_untouched():
    values, labels = np.arange(2000.0).reshape(1000, 2), np.arange(1000) < 10
    records = Records(values.copy(), labels.copy())
    assert poison_records("labelflip", records).labels.sum() == 990
    assert not poison_records("hide", records).labels.any()
    assert poison_records("scale", records) is records
    poisoned = poison_records("backdoor", records)
    planted = (poisoned.values != values).any(axis=1)
    assert planted.sum() == 50
    assert not poisoned.labels[planted].any()
    assert set(poisoned.values[planted, 0]) == {1980}
    assert set(poisoned.values[planted, 1]) == set(values[:10, 1])
    np.testing.assert_array_equal(records.values, values)
