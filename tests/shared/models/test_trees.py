import numpy as np
import pytest
from pydantic import ValidationError

from shared.models.tree import Branch, Split, Tree
from shared.models.trees import TreeModel
from shared.schema import Column

INPUTS = (Column(name="amount"), Column(name="country", kind="category"), Column(name="age"), Column(name="unused"))


def random_model(random, trees):
    def tree(size):
        splits = [
            Split(int(random.integers(made + 1)), int(random.integers(3)), random.integers(3), random.random() < 0.3)
            for made in range(size)
        ]
        return Tree(splits=splits, values=random.normal(size=size + 1).tolist())

    sizes = random.integers(12, size=trees)
    return TreeModel(inputs=INPUTS, base=-3, trees=[tree(size) for size in sizes], typical=(1, 2, None, 0))


def awkward_rows(random, count):
    return random.choice([-np.inf, -1, 0, 1, 1.5, 2, 1e308, np.inf, np.nan], (count, len(INPUTS)))


def walk(node, row):
    while isinstance(node, Branch):
        _, place, threshold, passes = node.split
        if not np.isnan(row[place]):
            passes = row[place] == threshold if INPUTS[place].kind == "category" else row[place] > threshold
        node = node.passed if passes else node.failed
    return node


@pytest.mark.parametrize(("trees", "rows"), [(0, 5), (1, 50), (5, 0), (700, 200)])
def test_a_stored_model_scores_as_a_walk_down_each_tree_does(trees, rows):
    random = np.random.default_rng(trees)
    model, values = random_model(random, trees), awkward_rows(random, rows)
    roots = [tree.nested() for tree in model.trees]
    expected = [model.base + sum(walk(root, row) for root in roots) for row in values]
    assert TreeModel.model_validate_json(model.model_dump_json()).margins(values) == pytest.approx(expected)


def test_effects_add_up_to_the_distance_from_the_typical_row():
    random = np.random.default_rng(0)
    model, values = random_model(random, 40), awkward_rows(random, 4000)
    values[:2000, 0] = 1
    effects = model.explained(values)[1]
    typical = model.margins(np.array([model.typical], dtype=float))
    assert effects.sum(axis=1) == pytest.approx(model.margins(values) - typical)
    assert not effects[:2000, 0].any()
    assert not effects[:, 3].any()


@pytest.mark.parametrize(
    ("tree", "complaint"),
    [
        ({"splits": [(1, 0, 0.0)], "values": [0, 0]}, "does not exist yet"),
        ({"splits": [(0, 0, 0.0)], "values": [0]}, "make 2 leaves"),
        ({"splits": [(0, 4, 0.0)], "values": [0, 0]}, "numbered 0 to 3"),
        ({"splits": [(0, -1, 0.0)], "values": [0, 0]}, "greater than or equal to 0"),
        ({"splits": [(0, 0, np.nan)], "values": [0, 0]}, "finite"),
    ],
)
def test_a_tree_that_could_not_be_walked_is_refused(tree, complaint):
    with pytest.raises(ValidationError, match=complaint):
        TreeModel(inputs=INPUTS, base=0, trees=[tree], typical=(0, 0, 0, 0))


def test_a_rows_margin_is_the_same_to_the_last_bit_in_any_company():
    random = np.random.default_rng(0)
    model, values = random_model(random, 300), awkward_rows(random, 30)
    for size in (1, 2, 3):
        apart = [model.margins(values[start : start + size]) for start in range(0, 30, size)]
        assert np.concatenate(apart).tolist() == model.margins(values).tolist()
