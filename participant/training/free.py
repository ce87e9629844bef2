"""Training on exact gradients. It runs inside the gate, which bounds the result as a whole, or has leave not to."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from participant.privacy.block import Block
from participant.privacy.draws import Draws
from participant.training.descent import Gradient
from participant.training.gradient import piece_rows, unclipped_gradient
from participant.training.smote import synthesise
from shared.arrays import Floats, Integers
from shared.protocol.train import MAX_BATCHES, Train


def exact_gradients(work: Train, blocks: list[Block], draws: Draws) -> Iterator[Gradient]:
    key = work.encoder.key, work.smote and work.smote.options
    design, labels = blocks[0].remember("training rows", key, partial(_training_rows, work, blocks, draws))
    network, most = work.network, piece_rows(work.network)

    def mean_gradient(rows: Integers, parameters: Floats) -> Floats:
        layers, total = network.layers(parameters), np.zeros(network.size)
        for start in range(0, len(rows), most):
            piece = rows[start : start + most]
            total += unclipped_gradient(layers, work.class_weights, design.take(piece, axis=0), labels[piece])
        return total / max(len(rows), 1)

    batches = min(len(labels) // work.batch_rows or 1, MAX_BATCHES) if work.batch_rows else work.batches
    for epoch in range(work.first_epoch, work.first_epoch + work.epochs):
        order = np.random.default_rng(_seed(draws, f"batch/{epoch}")).permutation(len(labels))
        for batch in range(batches):
            yield partial(mean_gradient, order[batch::batches])


def _training_rows(work: Train, blocks: list[Block], draws: Draws) -> tuple[Floats, Floats]:
    design = np.ascontiguousarray(np.vstack([work.encoder.design(block.values) for block in blocks]))
    labels = np.concatenate([block.labels for block in blocks])
    if work.smote is None:
        return design, labels
    synthetic = synthesise(design, labels, work.encoder, work.smote.options, _seed(draws, "smote"))
    return np.vstack([design, synthetic]), np.append(labels, np.ones(len(synthetic)))


def _seed(draws: Draws, purpose: str) -> int:
    return int.from_bytes(draws.key(purpose)[:4])
