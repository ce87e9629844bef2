import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.queries.counts import ReleasedCounts
from shared.queries.moments import FraudMoments


def fraud_moments(query: FraudMoments, block: Block, own: ReleasedCounts | None) -> Contributions:
    frauds = np.flatnonzero(block.labels)
    design = query.encoder.design(block.values[frauds])
    vectors = np.column_stack([np.full(len(frauds), query.constant), design, np.abs(design)])
    norms = np.zeros(block.rows)
    norms[frauds] = np.linalg.norm(vectors, axis=1)
    return Contributions.of_rows(block, norms, lambda factors: factors[frauds] @ vectors)
