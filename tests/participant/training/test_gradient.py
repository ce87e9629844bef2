from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from participant.privacy.block import Block
from participant.privacy.clipping import BoundedSum, clipped_sum
from participant.privacy.snapshot import Snapshot
from participant.training.gradient import gradient, unclipped_gradient
from participant.training.train import preparation_for
from shared.arrays import coarse, sigmoid
from shared.mechanism import FINENESS
from shared.models.flat import Network, as_is, forward
from shared.queries.counts import ReleasedCounts
from tests.participant.queries.hostile import encoders, positives, records
from tests.participant.queries.test_contract import without_first_unit
from tests.participant.training.tasks import make_work

WEIGHTS = (0.5, 3.0)
every_depth = pytest.mark.parametrize("hidden", [(), (5,), (4, 3, 2)])


def example(hidden):
    random, network = np.random.default_rng(0), Network(6, hidden)
    return network, random.normal(size=network.size), coarse(random.normal(size=(20, 6)), 1), np.arange(20.0) % 2


@every_depth
def test_the_gradient_is_that_of_the_weighted_log_loss(hidden):
    network, parameters, design, labels = example(hidden)

    def loss(at):
        scores = sigmoid(forward(network.layers(at), design, as_is)[1])
        return log_loss(labels, scores, sample_weight=np.where(labels, *WEIGHTS[::-1]), normalize=False)

    differences = [(loss(parameters + step) - loss(parameters - step)) / 2e-5 for step in np.eye(network.size) * 1e-5]
    found = unclipped_gradient(network.layers(parameters), WEIGHTS, design, labels)
    assert found == pytest.approx(differences, abs=1e-4)


@every_depth
def test_the_shortcut_gives_each_rows_true_norm(hidden):
    network, parameters, design, labels = example(hidden)
    found = gradient(network.layers(parameters), WEIGHTS, Block(design, labels, np.zeros((20, 2), np.uint64)))
    assert found.norms == pytest.approx([np.linalg.norm(found.total(alone)) for alone in np.eye(20)], rel=1e-12)
    exact = unclipped_gradient(network.layers(parameters), WEIGHTS, design, labels)
    assert found.total(np.ones(20)) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("by_customer", [False, True], ids=["row", "customer"])
@pytest.mark.parametrize("smote", [False, True], ids=["plain", "smote"])
@settings(max_examples=40)
@given(data=st.data())
def test_removing_a_unit_moves_a_whole_epoch_by_at_most_one_clip(by_customer, smote, data):
    """Summed over the batches, and with the unit's synthetic rows: this is what an epoch is charged for."""
    encoder, held, clip = data.draw(encoders), data.draw(records(by_customer)), data.draw(positives)
    network = Network(encoder.width, data.draw(st.sampled_from([(), (3,), (4, 4, 4, 4)])))
    random, scale = np.random.default_rng(0), data.draw(st.sampled_from([1e-200, 1.0, 1e6]))
    rebalanced = make_work(smote={"options": {}, "pool": np.zeros(6)}).smote
    rebalanced = rebalanced.model_copy(update={"pool": random.uniform(-scale, scale, 8 * encoder.width)})
    work = make_work().model_copy(update={"encoder": encoder, "smote": rebalanced if smote else None})
    contribute = partial(gradient, network.layers(random.uniform(-scale, scale, network.size)), (1e-7, 1e7))
    batches = data.draw(st.sampled_from([1, 3]))

    def epoch(of):
        deck = Snapshot(of, b"secret").deck(preparation_for(work, ReleasedCounts(1000, 10, 0)))
        return np.array([clipped_sum(BoundedSum(contribute, clip, network.size), it) for it in deck.deal(0, batches)])

    moves = np.linalg.norm(epoch(held) - epoch(without_first_unit(held)), axis=1)
    assert moves.sum() <= clip * (1 + FINENESS)
