"""Boost trees on a bank's exact rows with LightGBM, and hand them back as the project's own tree model."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from shared.arrays import Flags, Floats, sigmoid
from shared.errors import SettingsError
from shared.models.tree import BEYOND, Split, Tree
from shared.models.trees import TreeModel
from shared.schema import MAX_CATEGORIES, Column

TREES = 130
FEWEST_OF_A_CLASS = 5
CLEAN_ROWS = 6000  # sampled at least, or CLEAN_PER_FRAUD for each fraud
CLEAN_PER_FRAUD = 8
MOST_FRAUDS = 25_000

SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 8,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 8,
    # Once a rare class is fitted its curvature is tiny, and more shrinkage than this would stop the learning.
    "lambda_l2": 0.3,
    "max_delta_step": 4,
    "max_cat_to_onehot": MAX_CATEGORIES + 2,  # one category against the rest is the only such split that a tree has
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


def can_learn(labels: Flags) -> bool:
    return FEWEST_OF_A_CLASS <= int(labels.sum()) <= len(labels) - FEWEST_OF_A_CLASS


def no_trees(inputs: Sequence[Column], base: float = 0.0) -> TreeModel:
    return TreeModel(inputs=tuple(inputs), base=base, trees=(), typical=(None,) * len(inputs))


def boost(
    inputs: Sequence[Column], values: Floats, labels: Flags, start: Floats, risk: Floats, trees: int = TREES
) -> TreeModel:
    """Trees to add to the log-odds `start`. The higher a clean row's log-odds in `risk`, the likelier it is used."""
    try:
        import lightgbm
    except OSError as error:
        raise SettingsError(
            f"a bank edition needs LightGBM, which cannot load ({error}); install the OpenMP runtime (libgomp1 on "
            "Debian and Ubuntu, `brew install libomp` on a Mac), or do without editions (--no-editions)"
        ) from error

    base = _matching_shift(start, labels)
    rows, correction = _sample(labels, sigmoid(risk + _matching_shift(risk, labels)))
    sampled = np.clip(values[rows], -BEYOND, BEYOND)
    data = lightgbm.Dataset(
        sampled,
        labels[rows],
        init_score=start[rows] + base + correction,
        categorical_feature=[place for place, column in enumerate(inputs) if column.kind == "category"],
    )
    grown = lightgbm.train(SETTINGS, data, trees).dump_model()["tree_info"]
    typical = tuple(map(_typical, inputs, values[:: len(values) // CLEAN_ROWS + 1].T, strict=True))
    converted = tuple(_convert(tree["tree_structure"], typical) for tree in grown)
    return TreeModel(inputs=tuple(inputs), base=base, trees=converted, typical=typical)


def _matching_shift(margins: Floats, labels: Flags) -> float:
    """What to add to the log-odds so that they foretell as many frauds as there are."""
    shift = -float(np.median(margins))
    for _ in range(12):
        expected = sigmoid(margins + shift).sum()
        odds = (labels.sum() + 0.5) / (expected + 0.5) * (len(labels) - expected + 0.5) / ((~labels).sum() + 0.5)
        shift += float(np.log(odds))
    return shift


def _sample(labels: Flags, risk: Floats) -> tuple[Flags, Floats]:
    """The frauds and the clean rows that teach the most, and by how much this choice raises their log-odds."""
    fraud_chance = min(MOST_FRAUDS / labels.sum(), 1.0)
    wanted = max(CLEAN_ROWS, CLEAN_PER_FRAUD * fraud_chance * labels.sum())
    clean_chance = np.minimum(wanted * (1 / len(risk) + risk / risk.sum()) / 2, 1.0)
    rows = np.random.default_rng(0).random(len(labels)) < np.where(labels, fraud_chance, clean_chance)
    return rows, np.log(fraud_chance / clean_chance[rows])


def _typical(column: Column, values: Floats) -> float | None:
    finite = values[np.isfinite(values)]
    if 2 * len(finite) < len(values):
        return None
    if column.kind == "number":
        return float(np.quantile(finite, 0.5, method="lower"))
    return float(np.bincount(finite.astype(np.intp)).argmax())


def _convert(root: dict[str, Any], typical: Sequence[float | None]) -> Tree:
    splits: list[Split] = []
    values: dict[int, float] = {}
    waiting = deque([(0, root)])
    while waiting:
        leaf, node = waiting.popleft()
        if "leaf_value" in node:
            values[leaf] = node["leaf_value"]
            continue
        place, threshold = node["split_feature"], min(float(node["threshold"]), BEYOND)
        failed, passed = node["left_child"], node["right_child"]
        if node["decision_type"] == "==":
            failed, passed, blank_passes = passed, failed, False
        elif node["missing_type"] == "NaN":
            blank_passes = not node["default_left"]
        else:  # the bank had no blank here; LightGBM would read one as 0, which may be an extreme value
            blank_passes = (typical[place] or 0.0) > threshold
        splits.append(Split(leaf, place, threshold, blank_passes))
        waiting += [(leaf, failed), (len(splits), passed)]
    return Tree(splits=tuple(splits), values=tuple(values[leaf] for leaf in sorted(values)))
