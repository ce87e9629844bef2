"""When an account is used."""

import numpy as np

from shared.arrays import Flags, Floats
from shared.features.spans import HOUR, Entries
from shared.features.statements import Statements


def is_night(statements: Statements) -> Flags:
    return _at_night(statements, statements.asked)


def night_share(statements: Statements) -> Floats:
    return statements.windows.share(_at_night(statements, statements.windows.entries))


def hours_since_previous(statements: Statements) -> Floats:
    past = statements.past
    return np.where(past.count > 0, (statements.asked.time - past.entries.time[past.end - 1]) / HOUR, np.nan)


def _at_night(statements: Statements, entries: Entries) -> Flags:
    hour, (dusk, dawn) = statements.hour_of(entries.time), statements.recipe.night
    return (hour >= dusk) | (hour < dawn) if dusk > dawn else (hour >= dusk) & (hour < dawn)
