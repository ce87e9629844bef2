"""The closed set of queries. A bank declines any other."""

from typing import Annotated

from pydantic import Field

from shared.queries.counts import Counts
from shared.queries.histogram import Histogram, TermMeans
from shared.queries.moments import FraudMoments
from shared.queries.newton import Curvature, Gradient
from shared.queries.scores import ScoreHistogram
from shared.queries.trees import LeafSums, SplitHistograms, TreeSlopes

AnyQuery = Annotated[
    Counts
    | Histogram
    | TermMeans
    | Gradient
    | Curvature
    | ScoreHistogram
    | TreeSlopes
    | LeafSums
    | SplitHistograms
    | FraudMoments,
    Field(discriminator="kind"),
]
