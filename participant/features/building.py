"""A log's features, in bounded memory.

The log is read once, and its entries are put in buckets of whole accounts. Each group of buckets answers the
questions asked of its accounts, and the answers are put in buckets again: one for each batch of the rows that asked.
"""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from participant.features.accounts import Accounts
from participant.features.spool import Batches, Buckets, Records
from participant.features.statements import ENTRY, new_entries, read_entries, received
from participant.features.windows import DAY, HOUR, answer_type, compute
from participant.parallel import in_parallel
from participant.tables import Log, Source, Table, from_frame, read_batches, read_table
from participant.tables.cells import read_identifiers
from participant.tables.conforming import require_rows, with_rows
from participant.tables.reading import joined
from participant.tables.source import Moment, as_source
from participant.tables.times import from_microseconds, microseconds
from shared.arrays import Integers
from shared.errors import DataError
from shared.recipe import RECIPE_COLUMN, Recipe
from shared.schema import fold

BUCKETS = 4096
GROUP_ROWS = 100_000  # few enough to stay in the processor's cache
ACCOUNT_BATCH_ROWS = 100_000
_FAR = 2**62  # microseconds


def build_features(source: Source, recipe: Recipe) -> Table:
    """The accounts' table, or the log itself, with the recipe's columns added."""
    rows_from = (as_source(source).log or Log()).accounts or source
    return joined(list(feature_batches(source, recipe)), rows_from)


def feature_batches(source: Source, recipe: Recipe) -> Iterator[Table]:
    """The same, a batch at a time. The source's own columns are as it has them."""
    log = as_source(source).log or Log()
    with (
        closing(Buckets(ENTRY, BUCKETS, lambda entries: entries["account"] % BUCKETS)) as statements,
        closing(Batches()) as rows,
    ):
        ask = _ask_per_account if recipe.per == "account" else _ask_per_transaction
        ask(_Reader(source, log, Accounts(), statements), recipe, rows)
        with closing(Buckets(answer_type(recipe), len(rows), lambda answers: answers["ask"] >> 32)) as answers:
            for found in in_parallel(partial(compute, recipe, log.time_zone), statements.groups(GROUP_ROWS)):
                answers.add(found)
            statements.close()
            yield from in_parallel(partial(_with_features, recipe), zip(rows, answers.groups(), strict=True))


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
    rows.add(batch)
    return ((len(rows) - 1) << 32) + np.arange(len(batch))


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
    oldest = as_of - max(recipe.history * DAY, window + recipe.pass_through_hours * HOUR)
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


def _with_features(recipe: Recipe, answered: tuple[Table, Records]) -> Table:
    batch, answers = answered
    values = answers["features"][answers["ask"].argsort()]
    features = pl.from_numpy(values, list(recipe.features), orient="row").fill_nan(None)
    kept = batch.frame.drop(name for name in batch.frame.columns if fold(name) in (*recipe.features, RECIPE_COLUMN))
    return replace(batch, frame=pl.DataFrame([*kept, *features]))
