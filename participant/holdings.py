"""A bank's checked data, as the rest of the participant sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from participant.privacy.partitioned import Partitioned
from participant.privacy.snapshot import Records
from shared.schema import Column, Schema

if TYPE_CHECKING:
    from participant.tables import Conformed


@dataclass(frozen=True)
class Holdings:
    schema: Schema  # the columns that the bank has
    records: Callable[[Sequence[Column]], Records | Partitioned]  # under any choice of those columns; it cannot fail


def holdings_of(table: "Conformed") -> Holdings:
    return Holdings(table.schema, partial(records_of, table))


def records_of(table: "Conformed", columns: Sequence[Column]) -> Records:
    if table.units is None:
        return Records(table.matrix(columns), table.labels)
    customers = table.units.rank("dense").to_numpy().astype(np.intp) - 1
    return Records(table.matrix(columns), table.labels, customers, table.units.unique().sort().to_list())
