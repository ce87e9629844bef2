import numpy as np
import pytest
from pydantic import ValidationError

from participant.privacy.clipping import clipped_sum
from participant.privacy.snapshot import Records, Snapshot
from participant.work import prepare
from shared.models.tree import Split, Tree
from shared.models.trees import TreeModel
from shared.queries.histogram import Cells
from shared.queries.trees import Cuts, LeafSums, SplitHistograms
from shared.schema import Column

INPUTS = (Column(name="amount"), Column(name="age"))
EMPTY = TreeModel(inputs=INPUTS, base=0, trees=(), typical=(0, 0))
VALUES = np.array([[1, 10], [2, 30], [5, 10], [6, np.nan], [7, 30]])
RECORDS = Records(VALUES, np.array([False, False, True, True, False]))


def stump(value, threshold=3):
    return Tree(splits=[Split(0, 0, threshold)], values=[1, value])


def answer(query, blocks=None):
    return clipped_sum(prepare(query, None), blocks or Snapshot(RECORDS, b"secret").blocks("all"))


def test_leaf_sums_are_the_residuals_and_variances_of_each_leaf_at_its_scale():
    query = LeafSums(model=EMPTY, probes=[stump(10)], clip=1e6)
    assert query.split(answer(query))[0] == pytest.approx(np.array([[-1, 5], [0.5, 7.5]]))


def test_split_histograms_sort_each_leafs_rows_into_cells():
    query = SplitHistograms(model=EMPTY, probes=[stump(0)], cuts=[Cuts(cells=[Cells(input=1, edges=[10])])])
    [[(residuals, variances)]] = query.split(answer(query))
    assert residuals == pytest.approx(np.array([[-0.5, -0.5, 0], [0.5, -0.5, 0.5]]))
    assert variances == pytest.approx(np.array([[0.25, 0.25, 0], [0.25, 0.25, 0.25]]))


def test_what_a_bank_keeps_from_earlier_rounds_does_not_change_its_answers():
    blocks = Snapshot(RECORDS, b"secret").blocks("all")
    for values in ([], [-1], [-1, 2], [-1, 2], [-2, 2, 3], [-2]):
        query = LeafSums(model=EMPTY.plus(map(stump, values)), probes=[stump(1, threshold=1)], clip=1)
        assert answer(query, blocks) == pytest.approx(answer(query))


@pytest.mark.parametrize(
    ("probe", "cells", "complaint"),
    [
        (Tree(splits=[Split(0, 2, 0.0)], values=[1, 1]), [Cells(input=0)], "splits on input 2"),
        (stump(1), [Cells(input=2)], "reads input 2"),
        (stump(1), [Cells(input=0, edges=[2, 1])], "must rise"),
    ],
)
def test_a_query_that_a_bank_could_not_compute_is_refused(probe, cells, complaint):
    with pytest.raises(ValidationError, match=complaint):
        SplitHistograms(model=EMPTY, probes=[probe], cuts=[Cuts(cells=cells)])
