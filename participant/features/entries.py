"""A log, checked and turned into entries on accounts' statements."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from participant.features.identifiers import Accounts, Counterparties
from participant.features.settling import read_settled
from participant.features.spool import Records
from participant.tables import Log, Table
from participant.tables.cells import as_text
from participant.tables.numbers import read_numbers
from participant.tables.times import read_times
from shared.errors import DataError
from shared.features.spans import NOBODY

# Time is in microseconds, and money that goes out has a minus sign, even on a zero. An entry whose `ask` is set gets
# features for its moment; one with no amount only asks. numpy moves records of 32 bytes quickest.
ENTRY = np.dtype([("time", "i8"), ("amount", "f8"), ("counterparty", "i8"), ("account", "i4"), ("ask", "i4")])
UNASKED, MOST_ASKS = -1, 2**31

LARGEST_AMOUNT = 1e18
_IN = ("in", "inflow", "incoming", "inbound", "credit", "cr", "c", "crdt", "haben", "收入", "贷")
_OUT = ("out", "outflow", "outgoing", "outbound", "debit", "dr", "d", "dbit", "soll", "支出", "借")


def new_entries(count: int, **fields: ArrayLike) -> Records:
    entries = np.zeros(count, ENTRY)
    for name, values in ({"ask": UNASKED} | fields).items():
        entries[name] = values
    return entries


def read_entries(batches: Iterable[Table], log: Log, accounts: Accounts) -> Iterator[tuple[Table, Records]]:
    """Each batch, with one entry for each row."""
    for table, entries in read_settled(batches, partial(_read, log, Counterparties())):
        entries["account"] = accounts.required(table, log.account)
        if log.amounts == "transfers":
            entries["counterparty"] = accounts.numbers(table, table.verbatim(log.counterparty, "counterparty column"))
        yield table, entries


def received(transfers: Records) -> Records:
    """The same transfers, as the payees' statements show them."""
    paid = transfers.compress(transfers["counterparty"] != NOBODY)
    swapped = {"account": paid["counterparty"], "counterparty": paid["account"]}
    return new_entries(len(paid), time=paid["time"], amount=-paid["amount"], **swapped)


def _read(log: Log, counterparties: Counterparties, table: Table) -> Records:
    """All but the accounts' numbers, which go by the log's order."""
    time = read_times(table, log.time, log.time_zone, log.time_unit).to_physical().to_numpy()
    cells = table.column(log.amount, "amount column")
    (amount,) = read_numbers(table, [log.amount])
    size = np.abs(amount.to_numpy())
    unusable = pl.Series(~(size < LARGEST_AMOUNT))
    table.forbid(unusable, cells, f"is not an amount under {LARGEST_AMOUNT:g}. Correct it, or remove the row.")
    signs = _inflows(table, log, amount, cells).to_numpy() - 0.5
    entries = new_entries(len(table), time=time, amount=np.copysign(size, signs))
    if log.amounts != "transfers":
        entries["counterparty"] = counterparties.numbers(table, table.verbatim(log.counterparty, "counterparty column"))
    return entries


def _inflows(table: Table, log: Log, amount: pl.Series, cells: pl.Series) -> pl.Series:
    if log.direction:
        directions = table.column(log.direction, "direction column")
        spellings = directions.unique()
        words = as_text(table, spellings).str.to_lowercase()
        if (unknown := ~words.is_in([*_IN, *_OUT]).fill_null(False)).any():
            wrong = directions.is_in(spellings.filter(unknown).implode(), nulls_equal=True)
            table.refuse(wrong, directions, "is not a direction. Write in or credit, and out or debit.")
        return directions.is_in(spellings.filter(words.is_in(_IN)).implode())
    match log.amounts:
        case "signed":
            return amount > 0
        case "payments":
            return amount < 0  # a refund
        case "transfers":
            table.forbid(amount < 0, cells, "is a negative transfer. Swap payer and payee, and drop the sign.")
            return pl.Series(np.zeros(len(table), dtype=np.bool_))
    raise DataError(
        f"{table.name}: which way does the money go? Name a `direction` column (--direction), or set `amounts` "
        "(--amounts) to payments (all going out), signed (negative going out) or transfers (account to counterparty)."
    )
