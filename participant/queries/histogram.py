import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.arrays import Floats, Integers
from shared.queries.counts import ReleasedCounts
from shared.queries.histogram import Cells, Histogram, TermMeans
from shared.schema import Column


def histogram(query: Histogram, block: Block, own: ReleasedCounts | None) -> Contributions:
    shares = _row_shares(block)

    def total(factors: Floats) -> Floats:
        weights = factors * shares
        counted = []
        for cells in query.cells:
            column = query.inputs[cells.input]
            found = places(cells, column, block.values[:, cells.input])
            counted.append(np.bincount(found, weights, cells.count(column)))
        return np.concatenate(counted, dtype=np.float64)

    return Contributions.of_rows(block, shares * query.bound, total)


def term_means(query: TermMeans, block: Block, own: ReleasedCounts | None) -> Contributions:
    design, shares = query.encoder.design(block.values), _row_shares(block)
    norms = np.sqrt(np.einsum("rt,rt->r", design, design))
    return Contributions.of_rows(block, shares * norms, lambda factors: (factors * shares) @ design)


def _row_shares(block: Block) -> Floats:
    return block.by_row(1 / block.by_unit(np.ones(block.rows)))


def places(cells: Cells, column: Column, values: Floats) -> Integers:
    blank = cells.count(column) - 1
    if column.kind == "number":
        # Comparing with every edge is vectorised, and so several times quicker than a binary search.
        passed = (values > np.array(cells.edges)[:, None]).sum(axis=0, dtype=np.min_scalar_type(blank))
        return np.asarray(np.where(np.isnan(values), blank, passed), np.intp)
    return np.where((values >= 0) & (values < blank), values, blank).astype(np.intp)
