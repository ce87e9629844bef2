import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.arrays import Floats
from shared.queries.counts import ReleasedCounts
from shared.queries.scores import ScoreHistogram


def scores(query: ScoreHistogram, block: Block, own: ReleasedCounts | None) -> Contributions:
    """A row is one cell of a class × bin table, and `encode` gives no cell a norm above 1."""
    from_top = len(query.edges) - np.searchsorted(query.edges, query.model.margins(block.values), side="right")
    cells = block.labels.astype(np.intp) * query.bins + from_top

    def total(factors: Floats) -> Floats:
        return query.encode(np.bincount(cells, factors, query.length).astype(np.float64).reshape(2, -1))

    return Contributions.of_rows(block, np.ones(block.rows), total)
