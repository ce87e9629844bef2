import numpy as np
import pytest
from pydantic import ValidationError

from shared.errors import Declined
from tests.participant.training.tasks import Trainer, make_records, make_work


@pytest.mark.parametrize("hidden", [None, (4,)])
def test_with_a_wide_clip_and_little_noise_a_private_update_is_the_exact_one(hidden):
    records, work = make_records(), make_work(hidden, epochs=3, learning_rate=0.1, clip=30.0)
    exact = Trainer(records, privacy=False)
    rows = sum(block.rows for block in exact.snapshot.blocks("training"))
    noised = Trainer(records, own=(rows / 0.8, 0)).read(work)["update"]
    assert np.abs(noised.mean - exact.update(work)).max() < 6 * noised.noise < np.abs(noised.mean).max() / 10


@pytest.mark.parametrize(("rows", "batches"), [(0, 1), (3, 40)])
def test_an_empty_batch_is_a_step_of_noise_alone_as_large_as_the_coordinator_expects(rows, batches):
    work = make_work((200,), epochs=2, batches=batches, mu2=1e-4, learning_rate=1e-3)
    update = Trainer(make_records(rows, 0)).read(work)["update"]
    # Two epochs share μ = 0.01, and each step divides by a batch's released size.
    assert update.noise == pytest.approx(1e-3 * 100 * 2**0.5 * (2 * batches) ** 0.5 / (320 / batches), rel=1e-3)
    assert update.mean.std() == pytest.approx(update.noise, rel=0.12)


def test_a_batch_larger_than_the_data_is_the_whole_set():
    trainer = Trainer(make_records(), privacy=False)
    assert trainer.update(make_work(batch_rows=10**9)) == pytest.approx(trainer.update(make_work()), abs=1e-7)


def test_a_runaway_learning_rate_moves_no_further_than_the_stride():
    work = make_work((4,), epochs=5, learning_rate=1e4, stride=0.1)
    assert 0 < np.linalg.norm(Trainer(make_records(), privacy=False).update(work)) <= 0.5


def test_top_k_sends_later_what_it_held_back():
    trainer = Trainer(make_records(), privacy=False)
    dense = trainer.update(make_work())
    sent = [trainer.update(make_work(top_k=2)) for _ in range(100)]
    assert max(map(np.count_nonzero, sent)) == 2
    assert np.mean(sent, axis=0) == pytest.approx(dense, abs=0.03 * np.abs(dense).max())


def test_nothing_of_an_unpaid_attempt_reaches_a_later_release():
    trainer, work = Trainer(make_records(), privacy=False), make_work(top_k=1)
    attempts = [trainer.update(work, is_charged=False) for _ in range(10)]
    assert all(np.array_equal(attempt, attempts[0]) for attempt in attempts)


@pytest.mark.parametrize(("clip", "bit"), [(0.01, -1), (3.0, 1)])
def test_an_institution_sends_a_clipped_update_and_whether_it_was_within_the_clip(clip, bit):
    work = make_work(clip=clip, asks_within_clip=True, batch_rows=1000)
    reading = Trainer(make_records(), privacy_unit="institution").read(work)
    assert reading.size == 1
    assert reading["update"].noise == pytest.approx(2 * clip * 1.04**0.5 / 100, rel=1e-3)
    assert np.linalg.norm(reading["update"].mean) < 1.2 * clip
    assert reading["within_clip"].mean == pytest.approx([bit], abs=0.7)


def test_the_bit_is_declined_where_it_would_have_no_noise_of_its_own():
    with pytest.raises(Declined, match="institution"):
        Trainer(make_records()).read(make_work(asks_within_clip=True))


@pytest.mark.parametrize(
    "changes",
    [
        {"parameters": np.zeros(3)},
        {"parameters": np.full(7, np.nan)},
        {"parameters": np.full(7, 1e7)},
        {"common_gradient": np.zeros(8)},
        {"smote": {"options": {}, "pool": np.zeros(7)}},
        {"smote": {"options": {}, "pool": np.full(6, np.inf)}},
        {"top_k": 8},
        {"epochs": 51},
        {"batches": 2**16},
    ],
)
def test_work_that_could_fail_on_some_records_is_invalid_before_it_meets_any(changes):
    with pytest.raises(ValidationError):
        make_work(**changes)
