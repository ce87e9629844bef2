"""Read and check every simulated bank's data before anything starts."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fedvigil.simulator.setup import Setup
from fedvigil.simulator.split import split
from participant.tables import Conformed, Source, Table, conform, draft_schema, from_frame, read_table
from shared.errors import DataError, SettingsError
from shared.options.run import MAX_BANKS
from shared.schema import Schema, fold


def load_banks(data: Any, schema: Schema | None, setup: Setup, seed: int) -> tuple[Schema, dict[str, Conformed]]:
    """The agreed schema, and each bank's table by name, in the order given."""
    given = _named(data)
    if not 1 <= len(given) <= MAX_BANKS:
        raise SettingsError(f"a run takes 1 to {MAX_BANKS} banks, and this one has {len(given)}")
    if len(given) > 1 and setup.banks not in (None, len(given)):
        raise SettingsError(f"--banks {setup.banks} splits one file, and there are {len(given)}; each is a bank")
    if schema is None:
        if setup.label is None:
            raise SettingsError("name the label column with --label, or give a --schema")
        tables = {name: _read(item, name) for name, item in given.items()}
        schema = draft_schema(list(tables.values()), setup.label, setup.not_features)
        checked = {name: conform(table, schema, unit=setup.unit) for name, table in tables.items()}
    else:
        if setup.label is not None and fold(setup.label) != fold(schema.label):
            raise SettingsError(f"the label is {setup.label!r}, but the schema's is {schema.label!r}; drop --label")
        schema = _without(schema, setup.not_features)
        checked = {name: _load(item, name, schema, setup.unit) for name, item in given.items()}
    if lacking := [f"{name} lacks {list(table.missing)}" for name, table in checked.items() if table.missing]:
        raise DataError(f"{'; '.join(lacking)}. Add the missing columns, or leave them out with --ignore.")
    if setup.banks is None or len(checked) > 1:
        return schema, checked
    [whole] = checked.values()
    parts = split(whole, setup.banks, setup.concentration, seed)
    return schema, {f"bank-{number:0{len(str(setup.banks))}}": part for number, part in enumerate(parts, 1)}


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


def _source(item: Any) -> Source | None:
    if isinstance(item, str | os.PathLike):
        return Source(path=Path(item))
    return item if isinstance(item, Source) else None


def _stem(item: Any) -> str | None:
    source = _source(item)
    return Path(source.path.name.removesuffix(".gz")).stem if source and source.path else None


def _read(item: Any, name: str) -> Table:
    source = _source(item)
    return read_table(source) if source else from_frame(item, name)


def _load(item: Any, name: str, schema: Schema, unit: str | None) -> Conformed:
    if source := _source(item):
        from participant.features import load

        return load(source, schema, unit)
    return conform(_read(item, name), schema, unit=unit)


def _without(schema: Schema, names: Sequence[str]) -> Schema:
    dropped = set(map(fold, names))
    if not (kept := tuple(column for column in schema.columns if fold(column.name) not in dropped)):
        raise SettingsError("every column of the schema is ignored; keep at least one")
    return schema.model_copy(update={"columns": kept})
