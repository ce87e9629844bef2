"""Nothing leaves unpaid, and a new file makes no new budget."""

import numpy as np
import pytest

from shared.errors import StorageError
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank
from tests.privacy.mock_coordinator import measure, train
from tests.privacy.neighbours import make_records


def fails_to_record(coordinator, task):
    ledger = coordinator.banks["a"].ledger
    ledger.rows("PRAGMA query_only = ON")
    with pytest.raises(StorageError, match="nothing is sent"):
        coordinator.send(task)
    ledger.rows("PRAGMA query_only = OFF")


def test_a_release_that_the_ledger_cannot_record_is_not_sent(mock):
    coordinator = mock()
    coordinator.start()
    fails_to_record(coordinator, coordinator.task(measure()))
    assert coordinator.spent() == 0


def test_what_an_unrecorded_attempt_learned_is_not_carried_into_the_next_release(mock):
    coordinator = mock()
    coordinator.start()
    coordinator.ask(measure(part="all"))
    encoder = Encoder(terms=[Blank(input=0)] * 3)
    # Top-k keeps back three values of the four. Those of the unpaid attempt are far larger than any of the next.
    fails_to_record(coordinator, coordinator.task(train(encoder, top_k=1, learning_rate=1e4, stride=1e6)))
    release = coordinator.ask(train(encoder, top_k=1, stride=1e-6))
    assert np.abs(release.sums["update"]).max() < 0.01


def test_a_new_file_of_the_same_population_is_no_new_budget(mock):
    coordinator = mock(lifetime_epsilon=1)
    coordinator.ask(measure(mu2=coordinator.start().cap))
    coordinator.records = make_records("row", seed=5)
    coordinator.restart()
    assert "only its operator can raise" in coordinator.offer(coordinator.terms("b" * 16)).declined
