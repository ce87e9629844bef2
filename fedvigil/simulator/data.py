"""Read and check every simulated bank's data before anything starts."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import ValidationError

from fedvigil.simulator.setup import Setup
from fedvigil.simulator.split import split
from participant.tables import Conformed, Source, Table, conform, draft_schema, from_frame, read_table
from participant.tables.schema_file import read_schema
from participant.tables.source import as_source, parse_source
from shared.arrays import Flags
from shared.errors import DataError, SettingsError, explain
from shared.options.run import MAX_BANKS
from shared.schema import Schema, fold

if TYPE_CHECKING:
    from participant.edition import ReportOptions


@dataclass(frozen=True)
class BankData:
    conformed: Conformed
    report: "ReportOptions | None" = None
    extras: pl.DataFrame | None = None  # the columns that only its own report reads

    def take(self, rows: Flags) -> "BankData":
        extras = self.extras.filter(rows) if self.extras is not None and self.extras.width else self.extras
        return replace(self, conformed=self.conformed.take(rows), extras=extras)


def load_banks(
    data: Any, schema: Schema | str | os.PathLike[str] | None, reading: dict[str, Any], setup: Setup, seed: int
) -> tuple[Schema, dict[str, BankData]]:
    """The agreed schema, and each bank's data by name, in the order given. `reading` says how files are written."""
    given = {name: _as_source(item, reading) for name, item in _named(data).items()}
    if not 1 <= len(given) <= MAX_BANKS:
        raise SettingsError(f"a run takes 1 to {MAX_BANKS} banks, and this one has {len(given)}")
    if len(given) > 1 and setup.banks not in (None, len(given)):
        raise SettingsError(f"--banks {setup.banks} splits one file, and there are {len(given)}; each is a bank")
    schema, banks = _draft(given, setup) if schema is None else _follow(given, schema, setup)
    missing = {name: list(bank.conformed.missing) for name, bank in banks.items() if bank.conformed.missing}
    if missing:
        lacking = "; ".join(f"{name} lacks {columns}" for name, columns in missing.items())
        raise DataError(f"{lacking}. Add the missing columns, or leave them out with --ignore.")
    if setup.banks is None or len(banks) > 1:
        return schema, banks
    [whole] = banks.values()
    parts = enumerate(split(whole.conformed, setup.banks, setup.concentration, seed), 1)
    return schema, {f"bank-{number:0{len(str(setup.banks))}}": whole.take(rows) for number, rows in parts}


def _draft(given: dict[str, Any], setup: Setup) -> tuple[Schema, dict[str, BankData]]:
    if setup.label is None:
        raise SettingsError("name the label column with --label, or give a --schema")
    if any(isinstance(item, Source) and item.log for item in given.values()):
        raise SettingsError("a transaction log needs a --schema with a recipe; `fedvigil features` writes one")
    tables = {name: _read(item, name) for name, item in given.items()}
    schema = draft_schema(list(tables.values()), setup.label, setup.not_features)
    return schema, {
        name: _with_report(conform(table, schema, unit=setup.unit), table, setup) for name, table in tables.items()
    }


def _follow(
    given: dict[str, Any], agreed: Schema | str | os.PathLike[str], setup: Setup
) -> tuple[Schema, dict[str, BankData]]:
    from participant.features.loading import load_with_table

    schema = agreed if isinstance(agreed, Schema) else read_schema(Path(agreed))
    if setup.label is not None and fold(setup.label) != fold(schema.label):
        raise SettingsError(f"the label is {setup.label!r}, but the schema's is {schema.label!r}; drop --label")
    schema = _without(schema, setup.not_features)
    return schema, {
        name: _with_report(
            *load_with_table(item if isinstance(item, Source) else _read(item, name), schema, setup.unit), setup
        )
        for name, item in given.items()
    }


def _with_report(conformed: Conformed, table: Table, setup: Setup) -> BankData:
    if not setup.report:
        return BankData(conformed)
    from participant.edition import ReportOptions, read_extras

    try:
        report = ReportOptions.model_validate(setup.report)
    except ValidationError as error:
        raise SettingsError(f"report: {explain(error)}") from None
    return BankData(conformed, report, read_extras(table, report))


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


def _as_source(item: Any, reading: dict[str, Any]) -> Any:
    """A Source for whatever names a file; a frame stays as it is."""
    if not isinstance(item, Source | str | os.PathLike):
        return item
    return parse_source(dict(as_source(item if isinstance(item, Source) else Path(item))) | reading, "the options")


def _read(item: Any, name: str) -> Table:
    return read_table(item) if isinstance(item, Source) else from_frame(item, name)


def _without(schema: Schema, names: Sequence[str]) -> Schema:
    dropped = set(map(fold, names))
    if not (kept := tuple(column for column in schema.columns if fold(column.name) not in dropped)):
        raise SettingsError("every column of the schema is ignored; keep at least one")
    return schema.model_copy(update={"columns": kept})
