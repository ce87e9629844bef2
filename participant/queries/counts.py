import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.arrays import Floats
from shared.queries.counts import Counts, ReleasedCounts


def counts(query: Counts, block: Block, own: ReleasedCounts | None) -> Contributions:
    """A row is (1, 0) or (0, 1). A unit's two counts are clipped jointly: apart, a rare class would look common."""

    def total(factors: Floats) -> Floats:
        return np.array([factors @ (1 - block.labels), factors @ block.labels])

    return Contributions.of_rows(block, np.ones(block.rows), total)
