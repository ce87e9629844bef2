"""Which rows get features: each transaction between two moments, or each account at one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from participant.features.entries import MOST_ASKS, new_entries, read_entries, received
from participant.features.identifiers import Accounts
from participant.features.spool import Batches, Buckets, Records
from participant.tables import Log, Source, Table, from_frame, read_batches, read_table
from participant.tables.cells import read_identifiers
from participant.tables.conforming import require_rows, with_rows
from participant.tables.source import Moment, as_source
from participant.tables.times import from_microseconds, microseconds
from shared.arrays import Integers
from shared.errors import DataError
from shared.features.spans import DAY
from shared.features.statements import window_reach
from shared.recipe import Recipe

ACCOUNT_BATCH_ROWS = 100_000
_FAR = 2**62  # microseconds


def read_and_ask(source: Source, log: Log, recipe: Recipe, statements: Buckets, rows: Batches) -> None:
    """Put the log's entries in `statements`, and the rows that want features in `rows`."""
    ask = _ask_per_account if recipe.per == "account" else _ask_per_transaction
    ask(_Reader(source, log, Accounts(), statements), recipe, rows)


@dataclass
class _Reader:
    source: Source
    log: Log
    accounts: Accounts
    statements: Buckets
    name: str = ""
    first: int = _FAR
    last: int = -_FAR

    def entries(self, numbers: Collection[str]) -> Iterator[tuple[Table, Records]]:
        for batch, entries in read_entries(with_rows(read_batches(self.source, numbers)), self.log, self.accounts):
            self.name = str(as_source(self.source).path or batch.name)
            self.first, self.last = min(self.first, entries["time"].min()), max(self.last, entries["time"].max())
            yield batch, entries

    def sides(self, entries: Records) -> list[Records]:
        return [entries, received(entries)] if self.log.amounts == "transfers" else [entries]

    def time(self, setting: Moment | None, default: int = _FAR) -> int:
        return default if setting is None else microseconds(setting, self.log.time_zone, self.log.time_unit)

    def worded(self, time: int) -> str:
        return str(from_microseconds(np.array([time]), self.log.time_zone).item())[:16]

    @property
    def span(self) -> str:
        return f"from {self.worded(self.first)} to {self.worded(self.last)}"


def _asks(rows: Batches, batch: Table) -> Integers:
    """Put the batch aside, and give each of its rows the number under which it will find its answer."""
    numbers = rows.add(batch)
    if numbers[-1] >= MOST_ASKS:
        raise DataError(f"{batch.name} would give over {MOST_ASKS:,} rows. Make them in parts, by `since` and `as_of`.")
    return numbers


def _ask_per_transaction(reader: _Reader, recipe: Recipe, rows: Batches) -> None:
    if reader.log.accounts:
        raise DataError("With one row per transaction, labels come from the log itself. Leave out `accounts`.")
    since, as_of = reader.time(reader.log.since, -_FAR), reader.time(reader.log.as_of)
    for batch, entries in reader.entries(numbers=()):
        if (wanted := (entries["time"] >= since) & (entries["time"] < as_of)).any():
            entries["ask"][wanted] = _asks(rows, batch if wanted.all() else batch.take(wanted))
        for side in reader.sides(entries.compress(entries["time"] < as_of)):
            reader.statements.add(side)
    if not rows:
        raise DataError(f"{reader.name} runs {reader.span}, so no row lies between `since` and `as_of`. Change them.")


def _ask_per_account(reader: _Reader, recipe: Recipe, rows: Batches) -> None:
    log, window = reader.log, recipe.windows[-1] * DAY
    if log.since is not None:
        raise DataError("`since` is for one row per transaction. With one row per account, give only `as_of`.")
    as_of, is_recent, seen = reader.time(log.as_of, -_FAR), False, np.zeros(0, dtype=np.bool_)
    oldest = as_of - max(recipe.history * DAY, window_reach(recipe))
    for batch, entries in reader.entries(numbers=[log.amount]):
        title = batch.column(log.account).name
        seen = np.pad(seen, (0, reader.accounts.count - len(seen)))
        for side in reader.sides(entries):
            time = side["time"].copy()
            seen[side["account"][time < as_of]] = True
            is_recent |= bool(((time < as_of) & (time >= as_of - window)).any())
            reader.statements.add(side.compress((time < as_of) & (time >= oldest)))
    if log.as_of is None:
        # The log's last time will not do: one customer's late transaction would move everyone's windows.
        raise DataError(
            f"Give the date on which to describe the accounts: `as_of` (--as-of). The log runs {reader.span}."
        )
    if not is_recent:
        raise DataError(
            f"{reader.name} runs {reader.span}, so it has nothing in the {recipe.windows[-1]} days before "
            f"{reader.worded(as_of)}. Change `as_of` (--as-of)."
        )
    found = reader.accounts.listing().filter(pl.lit(pl.Series(seen)).gather("number"))
    if log.accounts:
        table = _listed_accounts(log, found["name"])
        numbers = reader.accounts.required(table, log.accounts_key or log.account)
    else:
        found = found.sort("name")
        table = from_frame(found["spelled"].alias(title).to_frame(), f"the accounts of {reader.name}")
        numbers = found["number"].to_numpy()
    for part in np.split(np.arange(len(table)), range(ACCOUNT_BATCH_ROWS, len(table), ACCOUNT_BATCH_ROWS)):
        asks = _asks(rows, table.take(part))
        reader.statements.add(new_entries(len(part), time=as_of, amount=np.nan, account=numbers[part], ask=asks))


def _listed_accounts(log: Log, seen: pl.Series) -> Table:
    assert log.accounts is not None
    accounts, key = read_table(log.accounts, numbers=()), log.accounts_key or log.account
    require_rows(accounts)
    names, cells = read_identifiers(accounts, key, "account"), accounts.verbatim(key)
    accounts.forbid(~names.is_first_distinct(), cells, "is listed a second time. Keep one row for each account.")
    # Lost leading zeros would otherwise turn a busy account into an idle one.
    idle = ~names.is_in(seen.implode())
    strangers = seen.filter(~seen.is_in(names.implode())).str.strip_chars_start("0")
    alike = idle & names.str.strip_chars_start("0").is_in(strangers.implode())
    accounts.forbid(alike, cells, "has other leading zeros in the log. Export both account columns as text.")
    if idle.all():
        accounts.refuse(
            idle, cells, f"is not in the log, whose accounts look like {seen.min()!r}. Check `accounts_key`."
        )
    return accounts
