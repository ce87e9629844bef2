"""A source as the schema wants it: through the recipe, if it is a log."""

from dataclasses import replace

import polars as pl

from participant.features.statements import read_entries, received
from participant.features.windows import compute
from participant.tables import Conformed, Log, Source, Table, conform, from_frame, read_table
from participant.tables.cells import as_text, optional_identifiers, read_identifiers
from participant.tables.conforming import require_rows
from participant.tables.source import as_source
from participant.tables.times import moment
from shared.errors import DataError
from shared.recipe import Recipe
from shared.schema import Schema, fold


def load(source: Source, schema: Schema, unit: str | None = None, *, labelled: bool = True) -> Conformed:
    """A bank's records, checked and ready to train on. With a recipe, `source` is a log or a table of its features."""
    return load_with_table(source, schema, unit, labelled=labelled)[0]


def load_with_table(
    source: Source | Table, schema: Schema, unit: str | None = None, *, labelled: bool = True
) -> tuple[Conformed, Table]:
    """Also the table that the records came from, row for row, with the columns that the schema leaves out."""
    log = None if isinstance(source, Table) else as_source(source).log
    table = source if isinstance(source, Table) else _read(as_source(source), schema, unit)
    conformed = conform(table, schema, unit=unit, labelled=labelled)
    if log and unit and schema.recipe and schema.recipe.per == "transaction":
        pairs = pl.DataFrame({"account": read_identifiers(table, log.account, "account"), "unit": conformed.units})
        split = pairs.select(pl.col("unit") != pl.col("unit").first().over("account")).to_series()
        rule = (
            "is not the unit of this account's first row. An account must lie in one unit: make the account the unit."
        )
        table.forbid(split, table.verbatim(unit), rule)
    return conformed, table


def _read(source: Source, schema: Schema, unit: str | None) -> Table:
    if source.log is None:
        numbers = [column.name for column in schema.columns if column.kind == "number" and column.name != unit]
        return read_table(source, numbers)
    if schema.recipe is None:
        raise DataError(
            "The source is a log, but the schema has no recipe. Make one with `fedvigil features --schema-out`."
        )
    return build_features(source, schema.recipe)


def build_features(source: Source, recipe: Recipe) -> Table:
    """The accounts' table, or the log itself, with the recipe's columns added."""
    log = as_source(source).log or Log()
    table = read_table(source, numbers=[log.amount])
    require_rows(table)
    entries = read_entries(table, log)
    make = _per_account if recipe.per == "account" else _per_transaction
    rows, features = make(table, entries, log, recipe)
    kept = rows.frame.drop(name for name in rows.frame.columns if fold(name) in recipe.features)
    return replace(rows, frame=kept.hstack(features), parsed=rows.parsed - recipe.features.keys())


def _per_transaction(table: Table, entries: pl.DataFrame, log: Log, recipe: Recipe) -> tuple[Table, pl.DataFrame]:
    if log.accounts:
        raise DataError("With one row per transaction, labels come from the log itself. Leave out `accounts`.")
    wanted = pl.repeat(True, entries.height, eager=True)
    if log.since is not None:
        wanted &= entries["time"] >= moment(log.since, log.time_zone, log.time_unit)
    if log.as_of is not None:
        wanted &= entries["time"] < moment(log.as_of, log.time_zone, log.time_unit)
    if not wanted.any():
        raise DataError(f"{table.name} runs {_span(entries)}, so no row lies between `since` and `as_of`. Change them.")
    statements = entries.with_columns(ask=pl.when(wanted).then(pl.int_range(pl.len())))
    if log.amounts == "transfers":
        statements = pl.concat([statements, received(entries)], how="diagonal")
    return table.take(wanted.to_numpy()), compute(statements, recipe)


def _per_account(table: Table, entries: pl.DataFrame, log: Log, recipe: Recipe) -> tuple[Table, pl.DataFrame]:
    if log.since is not None:
        raise DataError("`since` is for one row per transaction. With one row per account, give only `as_of`.")
    if log.as_of is None:
        # The log's last time will not do: one customer's late transaction would move everyone's windows.
        raise DataError(
            f"Give the date on which to describe the accounts: `as_of` (--as-of). The log runs {_span(entries)}."
        )
    as_of = moment(log.as_of, log.time_zone, log.time_unit)
    statements = pl.concat([entries, received(entries)]) if log.amounts == "transfers" else entries
    statements = statements.filter(pl.col("time") < as_of)
    if not (statements["time"].dt.offset_by(f"{24 * recipe.windows[-1]}h") >= as_of).any():
        raise DataError(
            f"{table.name} runs {_span(entries)}, so it has nothing in the {recipe.windows[-1]} days before "
            f"{as_of:%Y-%m-%d %H:%M}. Change `as_of` (--as-of)."
        )
    rows, names = _listed_accounts(log, statements) if log.accounts else _seen_accounts(table, log, statements)
    questions = pl.DataFrame({"account": names}).with_columns(
        time=pl.lit(as_of).cast(entries.schema["time"]), inflow=False, ask=pl.int_range(pl.len())
    )
    return rows, compute(pl.concat([statements, questions], how="diagonal"), recipe)


def _listed_accounts(log: Log, statements: pl.DataFrame) -> tuple[Table, pl.Series]:
    assert log.accounts is not None
    accounts, key = read_table(log.accounts), log.accounts_key or log.account
    require_rows(accounts)
    names, cells = read_identifiers(accounts, key, "account"), accounts.verbatim(key)
    accounts.forbid(~names.is_first_distinct(), cells, "is listed a second time. Keep one row for each account.")
    # Lost leading zeros would otherwise turn a busy account into an idle one.
    seen = statements["account"].unique()
    idle = ~names.is_in(seen.implode())
    strangers = seen.filter(~seen.is_in(names.implode())).str.strip_chars_start("0")
    alike = idle & names.str.strip_chars_start("0").is_in(strangers.implode())
    accounts.forbid(alike, cells, "has other leading zeros in the log. Export both account columns as text.")
    if idle.all():
        accounts.refuse(
            idle, cells, f"is not in the log, whose accounts look like {seen.min()!r}. Check `accounts_key`."
        )
    return accounts, names


def _seen_accounts(table: Table, log: Log, statements: pl.DataFrame) -> tuple[Table, pl.Series]:
    """Every account in the log, as first spelled there."""
    columns = [log.account, log.counterparty] if log.amounts == "transfers" else [log.account]
    spelled = pl.concat([as_text(table, table.verbatim(name)) for name in columns]).unique(maintain_order=True)
    found = pl.DataFrame({"spelled": spelled, "name": optional_identifiers(table, spelled)}).unique(
        "name", keep="first"
    )
    found = found.filter(pl.col("name").is_in(statements["account"].unique().implode())).sort("name")
    title = table.column(log.account).name
    return from_frame(found.select(pl.col("spelled").alias(title)), f"the accounts of {table.name}"), found["name"]


def _span(entries: pl.DataFrame) -> str:
    times = entries["time"]
    return f"from {str(times.min())[:16]} to {str(times.max())[:16]}"
