"""The columns that a recipe makes of the registered features: their names, and their values in the same order."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from shared.features.registry import TRANSACTION_FEATURES, WINDOW_FEATURES, Feature, Values
from shared.features.statements import Statements

if TYPE_CHECKING:
    from shared.recipe import Recipe


def meanings(recipe: Recipe) -> dict[str, str]:
    return {name: feature.meaning for name, feature in _unwindowed(recipe).items()} | {
        f"{name}_{days}d": f"{feature.meaning} in the last {'day' if days == 1 else f'{days} days'}"
        for days in recipe.windows
        for name, feature in WINDOW_FEATURES.items()
    }


def compute(statements: Statements) -> list[Values]:
    own = [feature.formula(statements) for feature in _unwindowed(statements.recipe).values()]
    windowed = [feature.formula(statements) for feature in WINDOW_FEATURES.values()]
    return own + [column for window in zip(*windowed, strict=True) for column in window]


def _unwindowed(recipe: Recipe) -> Mapping[str, Feature]:
    return TRANSACTION_FEATURES if recipe.per == "transaction" else {}
