from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from coordinator.learners.fedavg_sampling import Rota
from coordinator.learners.fedavg_settings import epochs_and_fraction
from coordinator.learners.fedavg_stopping import Watch
from shared.evaluation import Metric
from shared.options.run import RunOptions


@pytest.mark.parametrize(("banks", "fraction", "asked"), [(5, 0.4, 2), (50, 0.3, 15), (7, 0.5, 4), (9, 1e-12, 1)])
def test_no_bank_is_starved_and_none_is_asked_more_often_than_it_can_pay_for(banks, fraction, asked):
    names, rota, turns = list(map(str, range(banks))), Rota(banks, fraction, 23, np.random.default_rng(0)), Counter()
    for _ in range(23):
        drawn = rota.draw(names)
        turns.update(drawn)
        assert len(set(drawn)) == asked
        assert max(turns.values()) - min(turns[name] for name in names) <= 1
    assert max(turns.values()) == rota.most_turns


def test_those_who_stay_do_not_pay_for_the_turns_of_those_who_left():
    rota = Rota(4, 0.5, 10, np.random.default_rng(0))
    assert [len(rota.draw(["a", "b"])) for _ in range(7)] == [2] * 5 + [0] * 2


@pytest.mark.parametrize(
    ("banks", "options", "expected"),
    [
        (9, {}, (3, 1)),
        (50, {}, (2, 0.3)),
        (9, {"training": {"non_iid": True}}, (1, 0.5)),
        (50, {"secure_aggregation": True}, (2, 1)),
        (50, {"training": {"local_epochs": 5, "client_fraction": 0.9}}, (5, 0.9)),
    ],
)
def test_epochs_and_sampling_default_by_the_number_of_banks(banks, options, expected):
    assert epochs_and_fraction(RunOptions(**options), banks) == expected


@pytest.mark.parametrize(("noise", "best", "is_flagged"), [(0.0, 5, True), (0.1, 15, False)])
def test_only_a_change_larger_than_the_noise_stops_a_run(noise, best, is_flagged):
    notes = []
    watch = Watch(SimpleNamespace(options=RunOptions(), note=notes.append))
    for round, value in [(5, 0.6), (10, 0.4), (15, 0.45)]:
        watch.record(round, None, Metric(value=value, noise=noise))
    assert (watch.best.round, watch.has_stalled(15), bool(notes)) == (best, is_flagged, is_flagged)
