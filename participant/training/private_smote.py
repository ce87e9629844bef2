"""SMOTE under row or customer privacy.

A fraud is moved towards neighbours in a public pool, never towards another record. Its synthetic rows join its own
unit, so they share that unit's batch and its one clip, and the guarantee is that of training without them.
"""

import math

import numpy as np

from participant.privacy.block import Block
from participant.privacy.draws import Draws
from participant.training.smote import keep_blanks, number_terms
from shared.arrays import Floats, coarse
from shared.models.encoder import Encoder


def with_synthetic(
    block: Block, draws: Draws, encoder: Encoder, pool: Floats, per_fraud: float, neighbours: int
) -> Block:
    """For a block whose values are the design. Categories stay those of the source row."""
    frauds, numbers = np.flatnonzero(block.labels), number_terms(encoder)
    units = np.arange(block.rows) if block.units is None else block.units
    sources, targets = block.values[frauds], pool[:, numbers]
    names = draws.digest_rows(sources) ^ block.digests[units[frauds]]  # a customer's frauds each draw for themselves
    distances = (targets**2).sum(axis=1) - 2 * coarse(sources[:, numbers], 1) @ coarse(targets, 1).T
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :neighbours]

    values, owners = [block.values], [units]
    for copy in range(math.ceil(per_fraud)):
        picked = (draws.uniform("smote neighbour", copy, names) * nearest.shape[1]).astype(np.intp)
        towards = targets[nearest[np.arange(len(frauds)), picked]] - sources[:, numbers]
        synthetic = sources.copy()
        synthetic[:, numbers] += draws.uniform("smote step", copy, names)[:, None] * towards
        is_made = draws.uniform("smote copy", copy, names) < per_fraud - copy
        values.append(coarse(keep_blanks(synthetic[is_made], encoder), 1))
        owners.append(units[frauds[is_made]])

    owner = np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    labels = np.append(block.labels, np.ones(len(owner) - block.rows))
    return Block(np.vstack(values)[order], labels[order], block.digests, owner[order])
