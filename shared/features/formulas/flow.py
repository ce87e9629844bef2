"""Which way the money goes."""

import numpy as np

from shared.arrays import Flags, Floats
from shared.features.spans import HOUR, MILLIONTHS, ratio
from shared.features.statements import Statements


def is_inflow(statements: Statements) -> Flags:
    return statements.asked.inflow


def inflow_outflow_ratio(statements: Statements) -> Floats:
    """One unit of currency is added to both sides, so that it always exists."""
    windows = statements.windows
    return (windows.money(windows.entries.inflow) + MILLIONTHS) / (windows.money_out + MILLIONTHS)


def pass_through(statements: Statements) -> Floats:
    windows = statements.windows
    keys, inflow = windows.entries.keys, windows.entries.inflow
    last_inflow = np.maximum.accumulate(np.arange(len(keys)) * inflow)
    waited = keys - keys[last_inflow]
    is_soon = (waited.real == 0) & (waited.imag <= statements.recipe.pass_through_hours * HOUR)
    return ratio(windows.money(~inflow & inflow[last_inflow] & is_soon), windows.money_out)
