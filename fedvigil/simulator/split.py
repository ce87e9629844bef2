"""Deal one table out to banks that differ in size and in fraud rate."""

import numpy as np

from participant.holdings import records_of
from participant.tables import Conformed
from shared.arrays import Flags
from shared.errors import DataError

EVEN_SHARE = 0.2  # of the units is dealt evenly, so that no bank is left with next to nothing


def split(table: Conformed, banks: int, concentration: float, seed: int) -> list[Flags]:
    """Each bank's rows. Each class has a Dirichlet draw of its own, and a customer's rows stay together."""
    customers = records_of(table, ()).customers
    unit_of_row = np.arange(len(table)) if customers is None else customers
    has_fraud = np.bincount(unit_of_row, table.labels) > 0
    if len(has_fraud) < banks:
        raise DataError(f"{len(has_fraud)} units cannot be dealt to {banks} banks; ask for fewer banks")
    random = np.random.default_rng(seed)
    owner = np.empty(len(has_fraud), dtype=np.intp)
    for members in (has_fraud, ~has_fraud):
        shares = (1 - EVEN_SHARE) * random.dirichlet(np.full(banks, concentration)) + EVEN_SHARE / banks
        owner[members] = random.choice(banks, int(members.sum()), p=shares)
    owner[random.choice(len(owner), banks, replace=False)] = np.arange(banks)  # at least one unit each
    return [owner[unit_of_row] == bank for bank in range(banks)]
