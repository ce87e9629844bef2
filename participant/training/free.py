"""Training on exact gradients. It runs inside the gate, which bounds the result as a whole, or has leave not to."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from participant.parallel import in_parallel
from participant.privacy.block import Block
from participant.privacy.deck import in_batches, stretches
from participant.privacy.draws import Draws
from participant.privacy.snapshot import Load
from participant.training.descent import Gradient
from participant.training.gradient import piece_rows, unclipped_gradient
from participant.training.smote import synthesise
from shared.arrays import Floats
from shared.protocol.train import MAX_BATCHES, Train

Rows = tuple[Floats, Floats]  # a design and its labels


def exact_gradients(work: Train, loads: list[Load], draws: Draws) -> Iterator[Gradient]:
    """An epoch shuffles the loads, and the rows within each, and cuts that line into batches."""
    if work.smote:  # which looks for neighbours among all the frauds
        loads = [[block for load in loads for block in load()].copy]
    network, most = work.network, piece_rows(work.network)

    def rows_of(load: Load) -> Rows:
        blocks, key = load(), (work.encoder.key, work.smote and work.smote.options)
        return blocks[0].remember("training rows", key, partial(_training_rows, work, blocks, draws))

    def numbered(epoch: int, batches: int) -> Iterator[tuple[int, Rows]]:
        random = np.random.default_rng(_seed(draws, f"batch/{epoch}"))
        shuffled = [loads[place] for place in random.permutation(len(loads))]
        for turn, (design, labels) in enumerate(in_parallel(rows_of, shuffled)):
            order, places = random.permutation(len(labels)), np.arange(len(labels)) * batches // max(len(labels), 1)
            for batch, rows in stretches((turn * batches + places) // len(loads)):
                for start in range(rows.start, rows.stop, most):
                    piece = order[start : min(start + most, rows.stop)]
                    yield batch, (design.take(piece, axis=0), labels[piece])

    def mean_gradient(batch: Iterable[Rows], parameters: Floats) -> Floats:
        layers, total, rows = network.layers(parameters), np.zeros(network.size), 0
        for design, labels in batch:
            total += unclipped_gradient(layers, work.class_weights, design, labels)
            rows += len(labels)
        return total / max(rows, 1)

    batches = work.batches
    if work.batch_rows:  # loads are about equally large
        batches = min(len(rows_of(loads[0])[1]) * len(loads) // work.batch_rows or 1, MAX_BATCHES)
    for epoch in range(work.first_epoch, work.first_epoch + work.epochs):
        for batch in in_batches(numbered(epoch, batches), batches):
            yield partial(mean_gradient, batch)


def _training_rows(work: Train, blocks: list[Block], draws: Draws) -> Rows:
    design = np.ascontiguousarray(np.vstack([work.encoder.design(block.values) for block in blocks]))
    labels = np.concatenate([block.labels for block in blocks])
    if work.smote is None:
        return design, labels
    synthetic = synthesise(design, labels, work.encoder, work.smote.options, _seed(draws, "smote"))
    return np.vstack([design, synthetic]), np.append(labels, np.ones(len(synthetic)))


def _seed(draws: Draws, purpose: str) -> int:
    return int.from_bytes(draws.key(purpose)[:4])
