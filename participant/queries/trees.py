from collections.abc import Iterable

import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from participant.queries.histogram import places
from shared.arrays import Floats, Integers, sigmoid
from shared.mechanism import FINENESS
from shared.models.forest import Forest
from shared.queries.counts import ReleasedCounts
from shared.queries.trees import LeafSums, Residuals, SplitHistograms, TreeSlopes


def tree_slopes(query: TreeSlopes, block: Block, own: ReleasedCounts | None) -> Contributions:
    residuals, outputs = _errors(query, block, own)[0], query.forest.outputs(query.forest.leaves(block.values))
    return Contributions.of_rows(
        block, np.abs(residuals) * _lengths(outputs), lambda factors: outputs @ (factors * residuals)
    )


def leaf_sums(query: LeafSums, block: Block, own: ReleasedCounts | None) -> Contributions:
    errors, leaves = _errors(query, block, own), query.forest.leaves(block.values)
    scales = np.concatenate([probe.values for probe in query.probes])

    def total(factors: Floats) -> Floats:
        sizes = (len(probe.values) for probe in query.probes)
        return np.ravel(scales * _tally(errors * factors, zip(leaves.astype(np.intp), sizes, strict=True)))

    return Contributions.of_rows(block, _lengths(errors) * _lengths(query.forest.outputs(leaves)), total)


def split_histograms(query: SplitHistograms, block: Block, own: ReleasedCounts | None) -> Contributions:
    errors, inputs = _errors(query, block, own), query.model.inputs
    # The cuts stay the same while the probes grow.
    binned = block.remember(
        "tree-cells",
        query.cuts,
        lambda: [
            [places(it, inputs[it.input], block.values[:, it.input]).astype(np.uint16) for it in cuts.cells]
            for cuts in query.cuts
        ],
    )

    def cells() -> Iterable[tuple[Integers, int]]:
        leaves = query.forest.leaves(block.values).astype(np.uint16)
        for probe, cuts, leaf, by_input in zip(query.probes, query.cuts, leaves, binned, strict=True):
            for it, cell in zip(cuts.cells, by_input, strict=True):
                count = it.count(inputs[it.input])  # at most 1,002, so 64 leaves of them fit in 16 bits
                yield (leaf * count + cell).astype(np.intp), len(probe.values) * count

    norms = _lengths(errors) * query.bound
    return Contributions.of_rows(block, norms, lambda factors: _tally(errors * factors, cells()).ravel())


def _errors(query: Residuals, block: Block, own: ReleasedCounts | None) -> Floats:
    """(residual, weighted variance) × rows."""
    keys, model = query.tree_keys, query.model
    # On this grid all sums of leaves are exact, so a total is the same whichever of its trees were already known.
    known, key, totals = block.notes.get("tree-totals", (0, keys[0], 0.0))
    if keys[known : known + 1] != [key]:
        known, totals = 0, 0.0
    totals = totals + Forest(model.trees[known:], model.inputs, grid=FINENESS).total(block.values)
    block.notes["tree-totals"] = len(model.trees), keys[-1], totals

    offset = own.offset(query.fraud_rate) if own and query.fraud_rate else 0.0
    probabilities = sigmoid(model.base + offset + totals)
    return np.stack([block.labels - probabilities, query.variance_weight * probabilities * (1 - probabilities)])


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("vr,vr->r", vectors, vectors)))


def _tally(errors: Floats, sortings: Iterable[tuple[Integers, int]]) -> Floats:
    """2 × cells: the errors added up by cell, for one way of sorting the rows after another."""
    # As one complex number, both are added in a single pass.
    paired, tallies = errors[0] + 1j * errors[1], []
    for cells, count in sortings:
        tallies.append(np.zeros(count, dtype=np.complex128))
        np.add.at(tallies[-1], cells, paired)
    joined = np.concatenate(tallies)
    return np.stack([joined.real, joined.imag])
