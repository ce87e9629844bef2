"""Which function computes which query."""

from collections.abc import Callable
from typing import Any

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from participant.queries.counts import counts
from participant.queries.histogram import histogram, term_means
from participant.queries.moments import fraud_moments
from participant.queries.newton import curvature, gradient
from participant.queries.scores import scores
from participant.queries.trees import leaf_sums, split_histograms, tree_slopes
from shared.queries.counts import Counts, ReleasedCounts
from shared.queries.histogram import Histogram, TermMeans
from shared.queries.moments import FraudMoments
from shared.queries.newton import Curvature, Gradient
from shared.queries.query import Query
from shared.queries.scores import ScoreHistogram
from shared.queries.trees import LeafSums, SplitHistograms, TreeSlopes

# The last argument is the bank's own released counts, once it has released them.
QUERIES: dict[type[Query], Callable[[Any, Block, ReleasedCounts | None], Contributions]] = {
    Counts: counts,
    Histogram: histogram,
    TermMeans: term_means,
    Gradient: gradient,
    Curvature: curvature,
    ScoreHistogram: scores,
    TreeSlopes: tree_slopes,
    LeafSums: leaf_sums,
    SplitHistograms: split_histograms,
    FraudMoments: fraud_moments,
}
