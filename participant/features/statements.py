"""A log, checked and turned into entries on accounts' statements."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from participant.features.accounts import NOBODY, Accounts
from participant.features.spool import Records
from participant.parallel import in_parallel
from participant.tables import Log, Table
from participant.tables.cells import as_text, optional_identifiers
from participant.tables.numbers import read_numbers
from participant.tables.table import Unsettled
from participant.tables.times import read_times
from shared.errors import DataError

# Time is in microseconds. An entry whose `ask` is set gets features for its moment; one with no amount only asks.
ENTRY = np.dtype(
    [("time", "i8"), ("amount", "f8"), ("counterparty", "u8"), ("ask", "i8"), ("account", "i4"), ("inflow", "?")],
    align=True,
)
UNASKED = -1

LARGEST_AMOUNT = 1e18
_IN = ("in", "inflow", "incoming", "inbound", "credit", "cr", "c", "crdt", "haben", "收入", "贷")
_OUT = ("out", "outflow", "outgoing", "outbound", "debit", "dr", "d", "dbit", "soll", "支出", "借")


def new_entries(count: int, **fields: Any) -> Records:
    entries = np.zeros(count, ENTRY)
    for name, values in ({"ask": UNASKED} | fields).items():
        entries[name] = values
    return entries


def read_entries(batches: Iterable[Table], log: Log, accounts: Accounts) -> Iterator[tuple[Table, Records]]:
    """Each batch, with one entry for each row."""

    def with_counterparties(read: tuple[Table, dict[str, Any]]) -> tuple[Table, Records]:
        table, fields = read
        if "counterparty" not in fields:
            # They are only compared within one statement, where 63 bits tell any two apart.
            names = optional_identifiers(table, table.verbatim(log.counterparty, "counterparty column"))
            fields["counterparty"] = (names.hash().to_numpy() | 1) * names.is_not_null().to_numpy()
        return table, new_entries(len(table), **fields)

    return in_parallel(with_counterparties, _settled(batches, log, accounts))


def received(transfers: Records) -> Records:
    """The same transfers, as the payees' statements show them."""
    paid = transfers.compress(transfers["counterparty"] != NOBODY)
    swapped = {"account": paid["counterparty"], "counterparty": paid["account"]}
    return new_entries(len(paid), time=paid["time"], amount=paid["amount"], inflow=True, **swapped)


def _settled(batches: Iterable[Table], log: Log, accounts: Accounts) -> Iterator[tuple[Table, dict[str, Any]]]:
    """A batch whose dates or amounts could be read in two ways waits for a later one to settle it."""
    waiting: list[Table] = []
    for batch in batches:
        try:
            fields = _read(batch, log, accounts)
        except Unsettled:
            waiting.append(batch)
            continue
        if waiting:
            try:
                yield from [(earlier, _read(earlier, log, accounts)) for earlier in waiting]
            except Unsettled:
                waiting.append(batch)
                continue
            waiting = []
        yield batch, fields
    for batch in waiting:
        yield batch, _read(batch, log, accounts)


def _read(table: Table, log: Log, accounts: Accounts) -> dict[str, Any]:
    """What must be read in the log's order, as one batch bears on the next."""
    fields = {"time": read_times(table, log.time, log.time_zone, log.time_unit).to_physical().to_numpy()}
    fields["account"] = accounts.required(table, log.account)
    if log.amounts == "transfers":
        fields["counterparty"] = accounts.optional(table, table.verbatim(log.counterparty, "counterparty column"))
    cells = table.column(log.amount, "amount column")
    (amount,) = read_numbers(table, [log.amount])
    usable = (amount.abs() < LARGEST_AMOUNT).fill_null(False)
    table.forbid(~usable, cells, f"is not an amount under {LARGEST_AMOUNT:g}. Correct it, or remove the row.")
    return fields | {"amount": amount.abs().to_numpy(), "inflow": _inflows(table, log, amount, cells).to_numpy()}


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
