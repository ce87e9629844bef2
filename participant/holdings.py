"""A bank's checked data, as the rest of the participant sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from participant.privacy.deck import Piles
from participant.privacy.draws import Draws
from participant.privacy.partitioned import Partitioned
from participant.privacy.snapshot import Records
from shared.schema import Column, Schema

if TYPE_CHECKING:
    from participant.tables import Conformed


@dataclass(frozen=True)
class Holdings:
    schema: Schema  # the columns that the bank has
    records: Callable[[Sequence[Column]], Records | Partitioned]  # under any choice of those columns; it cannot fail


def holdings_of(table: Conformed) -> Holdings:
    return Holdings(table.schema, partial(records_of, table))


def records_of(table: Conformed, columns: Sequence[Column], pile: int | None = None) -> Records:
    """`pile` is that of all the rows, if it is known."""
    piles = piles_of(table) if pile is None else np.full(len(table), pile, dtype=np.uint8)
    if table.units is None:
        return Records(table.matrix(columns), table.labels, piles=piles)
    customers, names = table.units.rank("dense").to_numpy().astype(np.intp) - 1, table.units.unique().sort().to_list()
    by_customer = np.empty(len(names), dtype=np.uint8)
    by_customer[customers] = piles
    return Records(table.matrix(columns), table.labels, customers, names, by_customer)


def piles_of(table: Conformed) -> Piles:
    """Each row's pile, from its unit alone. It is known before any run is, so a large bank is stored by it."""
    if table.units is not None:
        return np.asarray(table.units.hash().to_numpy() >> 56, dtype=np.uint8)
    # By the values that queries see. The frame's own form, such as NaN or null for a blank, can hang on other rows.
    return Draws(b"piles").digest_rows(table.matrix(table.schema.columns))[:, 0].astype(np.uint8)
