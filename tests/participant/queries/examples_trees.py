from hypothesis import strategies as st

from shared.models.tree import BEYOND, Split, Tree
from shared.models.trees import TreeModel
from shared.queries.trees import Cuts, LeafSums, SplitHistograms, TreeSlopes
from tests.participant.queries.examples_linear import cells
from tests.participant.queries.hostile import COLUMNS, inputs, positives, tuples, weights

thresholds = st.sampled_from([-1.7e308, -1.0, 0.0, 1.0, 2.0, BEYOND])


@st.composite
def trees(draw):
    made = range(draw(st.integers(0, 4)))
    splits = [draw(st.builds(Split, st.integers(0, last), inputs, thresholds, st.booleans())) for last in made]
    return Tree(splits=splits, values=draw(tuples(weights, len(splits) + 1)))


def residuals(kind, **more):
    models = st.builds(
        TreeModel,
        inputs=st.just(COLUMNS),
        base=weights,
        trees=st.lists(trees(), max_size=2),
        typical=st.just((None,) * len(COLUMNS)),
    )
    rates = st.sampled_from([None, 1e-300, 0.01, 1 - 1e-16])
    return st.builds(kind, model=models, probes=tuples(trees(), 2), fraud_rate=rates, **more)


STRATEGIES = {
    TreeSlopes: residuals(TreeSlopes, clip=positives),
    LeafSums: residuals(LeafSums, clip=positives),
    SplitHistograms: residuals(SplitHistograms, cuts=tuples(st.builds(Cuts, cells=cells), 2)),
}
