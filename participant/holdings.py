"""A bank's checked data, as the rest of the participant sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from participant.privacy.snapshot import Records
from shared.schema import Column, Schema

if TYPE_CHECKING:
    from participant.tables import Conformed


@dataclass(frozen=True)
class Holdings:
    schema: Schema  # the columns that the bank has
    records: Callable[[Sequence[Column]], Records]  # under any choice of those columns; it cannot fail


def holdings_of(table: "Conformed") -> Holdings:
    def records(columns: Sequence[Column]) -> Records:
        if table.units is None:
            return Records(table.matrix(columns), table.labels)
        customers = table.units.rank("dense").to_numpy().astype(np.intp) - 1
        return Records(table.matrix(columns), table.labels, customers, table.units.unique().sort().to_list())

    return Holdings(table.schema, records)
