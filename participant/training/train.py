"""Answer *Train* work. This code holds the gate and not the records, so it computes with released values alone."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import BoundedSum, clip
from participant.privacy.deck import Preparation
from participant.privacy.draws import Draws
from participant.privacy.gate import MAX_STEPS, Batch, Gate, Noised
from participant.privacy.snapshot import Load
from participant.training.descent import Gradient, descend
from participant.training.free import exact_gradients
from participant.training.gradient import gradient, piece_rows
from participant.training.private_smote import with_synthetic
from shared.arrays import Floats, coarse
from shared.errors import Declined
from shared.mechanism import FINENESS
from shared.protocol.terms import Terms
from shared.protocol.train import BIT_SCALE, Train
from shared.queries.counts import ReleasedCounts


def train(work: Train, gate: Gate, terms: Terms, own: ReleasedCounts | None) -> dict[str, Noised]:
    if own is None:
        raise Declined("training needs the bank's released size; ask for the counts first")
    if work.asks_within_clip and not own.is_one_unit:
        raise Declined("only an institution's update has a clip of its own to report on")
    if own.is_one_unit:
        found = _as_institution(work, gate)
    else:
        # The common gradient less the bank's own keeps local steps from drifting to the bank's own optimum (SCAFFOLD).
        earlier, common = _carried(gate, "gradient", work), work.common_gradient
        steer = 0.0 if earlier is None or common is None else common - earlier
        if terms.options.privacy:
            descent = descend(work, _noised_gradients(work, gate, own), steer)
            found = {"update": descent.update, "gradient": descent.mean_gradient}
        else:
            found = _without_privacy(work, gate, steer)
        gate.carried["gradient"] = found["gradient"]

    sums = {name: values * own.size for name, values in found.items()}
    if work.sparse is None:
        return {name: _on_grid(sums[name]) for name in work.lengths()}
    unsent = _carried(gate, "unsent", work)
    whole = sums["update"] if unsent is None else sums["update"] + unsent
    sums["update"], places, gate.carried["unsent"] = work.sparse.split(whole)
    return {name: Noised(places) if name == "places" else _on_grid(sums[name]) for name in work.lengths()}


def _noised_gradients(work: Train, gate: Gate, own: ReleasedCounts) -> Iterator[Gradient]:
    network, preparation, units = work.network, preparation_for(work, own), work.batch_units(own)

    def mean_gradient(batch: Batch, parameters: Floats) -> Floats:
        contribute = partial(gradient, network.layers(parameters), work.class_weights)
        return batch(BoundedSum(contribute, work.clip, network.size)) / units

    for epoch in range(work.first_epoch, work.first_epoch + work.epochs):
        for batch in gate.epoch(preparation, epoch, work.batches, work.mu2 / work.epochs):
            yield partial(mean_gradient, batch)


def preparation_for(work: Train, own: ReleasedCounts) -> Preparation:
    def encode(block: Block, draws: Draws) -> Block:
        return Block(coarse(work.encoder.design(block.values), 1), block.labels, block.digests, block.units)

    plain = Preparation((work.encoder.key, work.hidden), encode, piece_rows(work.network))
    if work.smote is None:
        return plain
    if work.smote.pool is None:
        raise Declined("ordinary SMOTE voids the guarantee for a row or a customer; the task must bring a pool")
    options, pool = work.smote.options, work.smote.pool.reshape(-1, work.encoder.width)
    per_fraud = options.per_fraud(own.clean, own.fraud)

    def rebalance(block: Block, draws: Draws) -> Block:
        return with_synthetic(encode(block, draws), draws, work.encoder, pool, per_fraud, options.neighbours)

    return replace(plain, key=(plain.key, pool.tobytes(), per_fraud, options), make=rebalance)


def _without_privacy(work: Train, gate: Gate, steer: Floats | float) -> dict[str, Floats]:
    def fit(loads: list[Load], draws: Draws) -> Floats:
        descent = descend(work, exact_gradients(work, loads, draws), steer)
        return np.append(descent.update, descent.mean_gradient)

    update, mean_gradient = np.split(gate.update(fit, math.inf, 2 * work.network.size, work.mu2), 2)
    return {"update": update, "gradient": mean_gradient}


def _as_institution(work: Train, gate: Gate) -> dict[str, Floats]:
    """The update and the bit about its norm leave as one vector, under one clip."""
    if work.common_gradient is not None:
        raise Declined("an institution releases its update alone, and no gradient")
    bit = work.clip * BIT_SCALE

    def fit(loads: list[Load], draws: Draws) -> Floats:
        update = descend(work, exact_gradients(work, loads, draws)).update
        within = 1.0 if np.linalg.norm(update) <= work.clip else -1.0
        return np.append(clip(update, work.clip), within * bit * work.asks_within_clip)

    released = gate.update(fit, work.update_bound, work.network.size + 1, work.mu2)
    return {"update": released[:-1], "within_clip": released[-1:] / bit}


def _carried(gate: Gate, name: str, work: Train) -> Floats | None:
    kept = gate.carried.get(name)
    return kept if kept is not None and len(kept) == work.network.size else None


def _on_grid(values: Floats) -> Noised:
    """Whole steps, so that masked sums add up exactly."""
    return Noised(np.clip(np.rint(values / FINENESS), -MAX_STEPS, MAX_STEPS) * FINENESS)
