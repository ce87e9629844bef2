"""Every `examples_*.py` in this folder gives the contract suite a strategy for each of some queries."""

from hypothesis import strategies as st

from shared.queries.counts import Counts
from shared.queries.histogram import Cells, Histogram, TermMeans
from shared.queries.moments import FraudMoments
from shared.queries.newton import Curvature, Gradient
from shared.queries.scores import ScoreHistogram
from tests.participant.queries.hostile import (
    COLUMNS,
    encoders,
    inputs,
    linear_models,
    places,
    positives,
    tuples,
    weights,
)


def rising(of, **sizes):
    return st.lists(of, unique=True, max_size=6, **sizes).map(sorted)


@st.composite
def derivatives(draw, kind, **more):
    model = draw(linear_models())
    return kind(
        model=model,
        scales=draw(tuples(positives, model.encoder.width + 1)),
        clip=draw(positives),
        fraud_rate=draw(st.sampled_from([None, 1e-300, 0.01, 1 - 1e-16])),
        **{name: draw(strategy) for name, strategy in more.items()},
    )


cells = st.lists(st.builds(Cells, input=inputs, edges=rising(places)), min_size=1, max_size=7)

STRATEGIES = {
    Counts: st.just(Counts()),
    Histogram: st.builds(Histogram, inputs=st.just(COLUMNS), cells=cells),
    TermMeans: st.builds(TermMeans, inputs=st.just(COLUMNS), encoder=encoders, clip=positives),
    FraudMoments: st.builds(FraudMoments, inputs=st.just(COLUMNS), encoder=encoders),
    Gradient: derivatives(Gradient, squeeze=st.sampled_from([0.1, 0.4, 1])),
    Curvature: derivatives(Curvature, sure=st.sampled_from([None, 0, 3])),
    ScoreHistogram: st.builds(
        ScoreHistogram,
        model=linear_models(),
        edges=rising(weights, min_size=1),
        spread=st.sampled_from(["root", "even"]),
    ),
}
