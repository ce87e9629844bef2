"""Whatever a coordinator sends, a bank keeps to its own terms."""

import json

import numpy as np
import pytest

from shared.accounting import epsilon_of
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.linear import LinearModel
from shared.protocol.measure import Measure, Request
from shared.queries.counts import Counts
from shared.queries.histogram import Cells, Histogram
from shared.queries.newton import Gradient
from shared.schema import Column, Schema
from tests.privacy.mock_coordinator import measure
from tests.privacy.neighbours import COLUMNS

MODEL = LinearModel(
    inputs=COLUMNS, encoder=Encoder(terms=(Slope(input=0, centre=0, spread=1),)), weights=(0,), intercept=0
)
GRADIENT = Gradient(model=MODEL, scales=(1, 1), clip=1)
REQUEST = ("work", "requests", "sum")


def altered(text, path, value):
    """The task with one field set, past the checks that an honest coordinator's own models would make."""
    place = task = json.loads(text)
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value
    return json.dumps(task)


def test_small_tasks_cannot_add_up_past_the_runs_cap(mock):
    coordinator = mock()
    work = measure(mu2=coordinator.start().cap * 0.3)
    assert [coordinator.ask(work).declined is None for _ in range(5)] == [True] * 3 + [False] * 2
    coordinator.assert_declines(coordinator.task(work), "past its cap")
    assert 0.9 < epsilon_of(coordinator.spent(), 1e-6) <= 1


def test_every_request_of_a_task_is_charged(mock):
    coordinator = mock()
    request = Request(query=Counts(), part="training", mu2=coordinator.start().cap / 60)
    work = Measure(requests={f"sum_{number}": request for number in range(64)})
    coordinator.assert_declines(coordinator.task(work), "past its cap")


def test_runs_opened_side_by_side_cannot_add_up_past_the_lifetime_cap(mock):
    coordinator = mock(lifetime_epsilon=5)
    runs = [coordinator.start(f"{number:016x}") for number in range(14)]
    coordinator.restart(lifetime_epsilon=4)  # lowered after the offers, so only the check of each task holds it
    answered = [coordinator.ask(measure(mu2=terms.cap), terms.run).declined is None for terms in runs]
    assert answered == [True] * 12 + [False] * 2
    assert epsilon_of(coordinator.spent(), 1e-6) <= 4
    assert "lifetime" in coordinator.offer(coordinator.terms()).declined


def test_a_replayed_task_gets_the_same_bytes_so_noise_cannot_be_averaged_away(mock):
    coordinator = mock()
    coordinator.start()
    task = coordinator.task(measure(mu2=0.01))
    first = coordinator.banks["a"].answer(task)
    coordinator.ask(measure(mu2=0.02))
    assert coordinator.banks["a"].answer(task) == first
    assert coordinator.spent() == pytest.approx(0.03)


@pytest.mark.parametrize(("path", "value"), [((*REQUEST, "mu2"), 0.002), ((*REQUEST, "part"), "all"), (["stage"], "x")])
def test_an_answered_round_is_refused_with_any_other_content(mock, path, value):
    coordinator = mock()
    coordinator.start()
    task = coordinator.task(measure())
    coordinator.send(task)
    coordinator.assert_declines(altered(task, path, value), "already answered")


def test_a_second_offer_cannot_change_or_reopen_a_run(mock):
    coordinator = mock()
    terms = coordinator.start(epsilon=0.1)
    assert "already answered" in coordinator.offer(coordinator.terms(epsilon=1)).declined
    coordinator.banks["a"].end_run(terms.run, "finished")
    coordinator.offer(terms)
    coordinator.assert_declines(coordinator.task(measure(mu2=1e-6)), "has left it")


def test_work_for_a_run_that_the_bank_turned_down_is_refused(mock):
    coordinator = mock()
    assert coordinator.offer(coordinator.terms(epsilon=2)).declined
    coordinator.assert_declines(coordinator.task(measure()), "has not joined")


@pytest.mark.parametrize(
    ("unit", "options", "reason"),
    [
        ("customer", {"privacy_unit": "row"}, "protects the customer"),
        ("institution", {"privacy_unit": "customer"}, "protects the institution"),
        ("row", {"privacy_unit": "institution"}, "protects the row"),
        ("row", {"delta": 1e-3}, "fixes it at 1e-06"),
        ("row", {"epsilon": 1.001}, "allows 1 a run"),
        ("row", {"privacy": False}, "privacy off"),
    ],
)
def test_an_offer_on_other_terms_than_the_banks_is_refused(mock, unit, options, reason):
    coordinator = mock(unit=unit)
    assert reason in coordinator.offer(coordinator.terms(**options)).declined
    assert coordinator.banks["a"].ledger.open_runs() == ()


def test_a_withheld_column_is_had_neither_by_offer_nor_by_task(mock):
    coordinator = mock(columns=["amount"])
    assert coordinator.offer(coordinator.terms()).missing == ("night_share", "abroad", "channel")
    narrow = Schema(label="fraud", columns=COLUMNS[:1])
    assert coordinator.offer(coordinator.terms().model_copy(update={"agreed_schema": narrow})).declined is None
    for inputs in (COLUMNS, (Column(name="night_share"),)):
        query = Histogram(inputs=inputs, cells=(Cells(input=len(inputs) - 1),))
        coordinator.assert_declines(coordinator.task(measure(query)), "other columns")


def test_a_tightened_policy_binds_runs_that_are_already_open(mock):
    coordinator = mock(allow_no_privacy=True)
    coordinator.start(privacy=False)
    coordinator.restart(allow_no_privacy=False)
    coordinator.assert_declines(coordinator.task(measure()), "privacy off")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *[((*REQUEST, field), 0) for field in ("sigma", "sensitivity", "seed", "sharers")],
        ((*REQUEST, "query", "bound"), 1e-9),
        (("work", "privacy"), False),
        (("terms",), {"options": {"privacy": False}}),
        (("work", "kind"), "script"),
        ((*REQUEST, "query", "kind"), "rows"),
        *[((*REQUEST, "mu2"), value) for value in (0, -1, float("nan"), float("inf"))],
        *[((*REQUEST, "query", "clip"), value) for value in (0, -1, 1e-300, 1e300, float("inf"))],
        *[((*REQUEST, "query", "model", "weights"), [value]) for value in (1e7, float("nan"), float("-inf"))],
        ((*REQUEST, "query", "model", "weights"), [0, 0]),
        ((*REQUEST, "query", "scales"), [1, 1e-200]),
        ((*REQUEST, "query", "model", "encoder", "terms", 0, "spread"), 0),
        ((*REQUEST, "query", "model", "encoder", "terms", 0, "input"), 4),
    ],
    ids=lambda value: str(value[-1] if isinstance(value, tuple) else value),
)
def test_a_task_cannot_set_the_noise_or_carry_extreme_numbers(mock, path, value):
    coordinator = mock()
    coordinator.start()
    task = coordinator.task(measure(GRADIENT))
    coordinator.assert_declines(altered(task, path, value), "not valid")
    assert np.isfinite(coordinator.send(task).sums["sum"]).all()


def test_oversized_tasks_are_refused(mock):
    coordinator = mock()
    coordinator.start()
    task = coordinator.task(measure(Histogram(inputs=COLUMNS, cells=(Cells(input=0, edges=range(300)),) * 500)))
    request = json.loads(task)["work"]["requests"]["sum"]
    small = request | {"query": {"kind": "counts"}}
    for requests, reason in [([request] * 4, "the limit is 500000"), ([small] * 65, "at most 64")]:
        named = {f"sum_{number}": each for number, each in enumerate(requests)}
        coordinator.assert_declines(altered(task, REQUEST[:2], named), reason)
    coordinator.assert_declines(altered(task, (*REQUEST, "query", "cells", 0, "edges"), [*range(301)]), "at most 300")
