"""Amounts that look chosen: round ones, and those just under the reporting threshold."""

import numpy as np

from shared.arrays import Flags, Floats
from shared.features.spans import MILLIONTHS, Entries
from shared.features.statements import Statements


def is_round(statements: Statements) -> Flags:
    return _round(statements, statements.asked)


def round_share(statements: Statements) -> Floats:
    return statements.windows.share(_round(statements, statements.windows.entries))


def is_near_threshold(statements: Statements) -> Flags:
    return _near_threshold(statements, statements.asked)


def near_threshold_share(statements: Statements) -> Floats:
    return statements.windows.share(_near_threshold(statements, statements.windows.entries))


def _round(statements: Statements, entries: Entries) -> Flags:
    step = float(round(statements.recipe.round_to * MILLIONTHS))
    return np.asarray((entries.money > 0) & (np.rint(entries.money / step) * step == entries.money))


def _near_threshold(statements: Statements, entries: Entries) -> Flags:
    recipe = statements.recipe
    return (entries.amount >= recipe.threshold * (1 - recipe.near)) & (entries.amount < recipe.threshold)
