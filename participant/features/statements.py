"""A log, checked and turned into entries on accounts' statements."""

import numpy as np
import polars as pl

from participant.tables import Log, Table
from participant.tables.cells import as_text, optional_identifiers, read_identifiers
from participant.tables.numbers import read_numbers
from participant.tables.times import read_times
from shared.errors import DataError

LARGEST_AMOUNT = 1e18
_IN = ("in", "inflow", "incoming", "inbound", "credit", "cr", "c", "crdt", "haben", "收入", "贷")
_OUT = ("out", "outflow", "outgoing", "outbound", "debit", "dr", "d", "dbit", "soll", "支出", "借")


def read_entries(table: Table, log: Log) -> pl.DataFrame:
    """One entry for each row, in order: time, account, counterparty (null for cash), amount and inflow."""
    time = read_times(table, log.time, log.time_zone, log.time_unit)
    account = read_identifiers(table, log.account, "account")
    counterparty = optional_identifiers(table, table.verbatim(log.counterparty, "counterparty column"))
    cells = table.column(log.amount, "amount column")
    (amount,) = read_numbers(table, [log.amount])
    usable = (amount.abs() < LARGEST_AMOUNT).fill_null(False)
    table.forbid(~usable, cells, f"is not an amount under {LARGEST_AMOUNT:g}. Correct it, or remove the row.")
    entries = {"time": time, "account": account, "counterparty": counterparty, "amount": amount.abs()}
    return pl.DataFrame(entries | {"inflow": _inflows(table, log, amount, cells)})


def received(transfers: pl.DataFrame) -> pl.DataFrame:
    """The same transfers, as the payees' statements show them."""
    payee, payer = pl.col("counterparty"), pl.col("account")
    return transfers.filter(payee.is_not_null()).with_columns(account=payee, counterparty=payer, inflow=True)


def _inflows(table: Table, log: Log, amount: pl.Series, cells: pl.Series) -> pl.Series:
    if log.direction:
        directions = table.column(log.direction, "direction column")
        words = as_text(table, directions).str.to_lowercase()
        known = words.is_in([*_IN, *_OUT]).fill_null(False)
        table.forbid(~known, directions, "is not a direction. Write in or credit, and out or debit.")
        return words.is_in(_IN)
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
