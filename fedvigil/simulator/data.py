"""Read and check every simulated bank's data before anything starts."""

import logging
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import ValidationError

from fedvigil.simulator.setup import Setup
from fedvigil.simulator.split import split
from participant.features.loading import load_with_table
from participant.holdings import records_of
from participant.privacy.partitioned import Partitioned
from participant.privacy.snapshot import Records
from participant.shelving import Shelf, is_large, shelve
from participant.tables import Conformed, Source, Table, from_frame, read_batches, read_table
from participant.tables.conforming import with_rows
from participant.tables.drafting import draft
from participant.tables.giveaways import giveaways, suspects
from participant.tables.schema_file import read_schema
from participant.tables.source import as_source, parse_source
from shared.arrays import Flags
from shared.errors import DataError, SettingsError, explain
from shared.options.run import MAX_BANKS
from shared.schema import Column, Schema, fold

if TYPE_CHECKING:
    from participant.edition import ReportOptions

log = logging.getLogger("fedvigil.simulator")


@dataclass(frozen=True)
class BankData:
    conformed: Conformed  # with no rows, if they are on a shelf
    report: "ReportOptions | None"
    extras: pl.DataFrame  # the columns that only its own report reads
    shelf: Shelf | None = None

    def take(self, rows: Flags) -> "BankData":
        extras = self.extras.filter(rows) if self.extras.width else self.extras
        return replace(self, conformed=self.conformed.take(rows), extras=extras)

    def records(self, columns: Sequence[Column], attack: str | None) -> Records | Partitioned:
        if self.shelf:
            return self.shelf.partitioned(columns)
        if attack is None:
            return records_of(self.conformed, columns)
        from fedvigil.simulator.attacks.registry import poison_records

        return poison_records(attack, records_of(self.conformed, columns))

    def for_edition(self) -> tuple[Conformed, pl.DataFrame]:
        return self.shelf.sample() if self.shelf else (self.conformed, self.extras)


def load_banks(
    data: Any,
    agreed: Schema | str | os.PathLike[str] | None,
    reading: dict[str, Any],
    setup: Setup,
    seed: int,
    scratch: Path,
) -> tuple[Schema, dict[str, BankData]]:
    """The agreed schema, and each bank's data by name, in the order given. `reading` says how files are written."""
    given = {name: _as_source(item, name, reading) for name, item in _named(data).items()}
    if not 1 <= len(given) <= MAX_BANKS:
        raise SettingsError(f"a run takes 1 to {MAX_BANKS} banks, and this one has {len(given)}")
    if len(given) > 1 and setup.banks not in (None, len(given)):
        raise SettingsError(f"--banks {setup.banks} splits one file, and there are {len(given)}; each is a bank")
    whole_files = [it.path for it in given.values() if isinstance(it, Source) and not (it.sheet or it.log)]
    paths = Counter(path.resolve() for path in whole_files if path)
    if twice := [path for path, count in paths.items() if count > 1]:
        raise SettingsError(f"{twice[0]} is given for two banks, so its records would pay twice; split it with --banks")
    is_split = len(given) == 1 and setup.banks is not None
    # Splitting and poisoning work on whole tables.
    large = {
        name: source
        for name, source in given.items()
        if isinstance(source, Source) and not is_split and not setup.attack and is_large(source)
    }
    if agreed is None:
        tables = {name: _for_draft(source, name in large) for name, source in given.items()}
        schema = _draft(list(tables.values()), setup)
        given |= tables  # read once
    else:
        schema = _follow(agreed, setup)

    report, banks = _report(setup), {}
    for name, source in given.items():
        if name in large:
            (scratch / name).mkdir()
            shelf = shelve(large[name], schema, setup.unit, scratch / name, partial(_extras, report))
            banks[name] = BankData(shelf.empty, report, pl.DataFrame(), shelf)
            opening = next(with_rows(read_batches(large[name])))
            _warn_of_giveaways(
                f"the first {len(opening):,} rows of {name}", load_with_table(opening, schema, setup.unit)[0]
            )
        else:
            conformed, table = load_with_table(source, schema, setup.unit)
            banks[name] = BankData(conformed, report, _extras(report, table))
            _warn_of_giveaways(name, conformed)
    if missing := {name: list(bank.conformed.missing) for name, bank in banks.items() if bank.conformed.missing}:
        lacking = "; ".join(f"{name} lacks {columns}" for name, columns in missing.items())
        raise DataError(f"{lacking}. Add the missing columns, or leave them out with --ignore.")
    if not (is_split and setup.banks):
        return schema, banks
    [whole] = banks.values()
    parts = enumerate(split(whole.conformed, setup.banks, setup.concentration, seed), 1)
    return schema, {f"bank-{number:0{len(str(setup.banks))}}": whole.take(rows) for number, rows in parts}


def _warn_of_giveaways(place: str, table: Conformed) -> None:
    for finding in giveaways(table, suspects(table)):
        log.warning("in %s, %s", place, finding)


def _for_draft(source: Source | Table, is_too_large: bool) -> Table:
    if isinstance(source, Table):
        return source
    if source.log:
        raise SettingsError("a transaction log needs a --schema with a recipe; `fedvigil features` writes one")
    return next(read_batches(source)) if is_too_large else read_table(source)


def _draft(tables: list[Table], setup: Setup) -> Schema:
    if setup.label is None:
        raise SettingsError("name the label column with --label, or give a --schema")
    drafted = draft(tables, setup.label, setup.not_features)
    for name, reason in drafted.left_out.items():
        hint = "; if it names the customer, give it as --unit" if "identifier" in reason and not setup.unit else ""
        log.warning("left out the column %r, which is %s%s", name, reason, hint)
    return drafted.schema


def _follow(agreed: Schema | str | os.PathLike[str], setup: Setup) -> Schema:
    schema = agreed if isinstance(agreed, Schema) else read_schema(Path(agreed))
    if setup.label is not None and fold(setup.label) != fold(schema.label):
        raise SettingsError(f"the label is {setup.label!r}, but the schema's is {schema.label!r}; drop --label")
    dropped = set(map(fold, setup.not_features))
    if not (kept := tuple(column for column in schema.columns if fold(column.name) not in dropped)):
        raise SettingsError("every column of the schema is ignored; keep at least one")
    return schema.model_copy(update={"columns": kept})


def _report(setup: Setup) -> "ReportOptions | None":
    if not setup.report:
        return None
    from participant.edition import ReportOptions

    try:
        return ReportOptions.model_validate(setup.report)
    except ValidationError as error:
        raise SettingsError(f"report: {explain(error)}") from None


def _extras(report: "ReportOptions | None", table: Table) -> pl.DataFrame:
    if report is None:
        return pl.DataFrame()
    from participant.edition import read_extras

    return read_extras(table, report)


def _named(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping):
        items = [(str(name), item) for name, item in data.items()]
    else:
        listed = data if isinstance(data, list | tuple) else [data]
        items = [(_stem(item) or f"bank-{number}", item) for number, item in enumerate(listed, 1)]
    named: dict[str, Any] = {}
    for number, (stem, item) in enumerate(items, 1):
        # The name is also a folder's, on file systems that may ignore letter case.
        name = re.sub(r"[^\w .&+-]", "_", stem)[:60].strip(". ") or "bank"
        while name.casefold() in {"operator", "coordinator", *map(str.casefold, named)}:
            name = f"{name}-{number}"
        named[name] = item
    return named


def _stem(item: Any) -> str | None:
    path = item.path if isinstance(item, Source) else item
    return Path(Path(path).name.removesuffix(".gz")).stem if isinstance(path, str | os.PathLike) else None


def _as_source(item: Any, name: str, reading: dict[str, Any]) -> Source | Table:
    if not isinstance(item, Source | str | os.PathLike):
        return from_frame(item, name)
    return parse_source(dict(as_source(item if isinstance(item, Source) else Path(item))) | reading, "the options")
