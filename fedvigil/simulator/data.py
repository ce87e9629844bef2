"""Read and check every simulated bank's data before anything starts."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fedvigil.simulator.split import split
from participant.tables import Conformed, Source, Table, conform, draft_schema, from_frame, read_table
from shared.errors import DataError, SettingsError
from shared.options.run import MAX_BANKS
from shared.schema import Schema, fold


def load_banks(
    data: Any,
    *,
    label: str | None,
    schema: Schema | None,
    unit: str | None,
    ignore: Sequence[str],
    banks: int | None,
    concentration: float,
    seed: int,
) -> tuple[Schema, dict[str, Conformed]]:
    """The agreed schema, and each bank's table by name, in the order given."""
    given = _named(data)
    _check_count(len(given), banks, concentration)
    if schema is None:
        if label is None:
            raise SettingsError("name the label column with --label, or give a --schema")
        tables = {name: _read(item, name) for name, item in given.items()}
        schema = draft_schema(list(tables.values()), label, [*ignore, *([unit] if unit else [])])
        checked = {name: conform(table, schema, unit=unit) for name, table in tables.items()}
    else:
        if label is not None and fold(label) != fold(schema.label):
            raise SettingsError(f"the label is {label!r}, but the schema's is {schema.label!r}; give only the schema")
        schema = _without(schema, [*ignore, *([unit] if unit else [])])
        checked = {name: _load(item, name, schema, unit) for name, item in given.items()}
    if lacking := [f"{name} lacks {list(table.missing)}" for name, table in checked.items() if table.missing]:
        raise DataError(f"{'; '.join(lacking)}. Add the missing columns, or leave them out with --ignore.")
    if banks is None or len(checked) > 1:
        return schema, checked
    parts = split(*checked.values(), banks, concentration, seed)  # type: ignore[call-arg]
    return schema, {f"bank-{number:0{len(str(banks))}}": part for number, part in enumerate(parts, 1)}


def _check_count(tables: int, banks: int | None, concentration: float) -> None:
    if tables > 1 and banks not in (None, tables):
        raise SettingsError(f"--banks {banks} splits one file, and there are {tables}; each is already a bank")
    if not 1 <= (count := tables if banks is None else banks) <= MAX_BANKS or not tables:
        raise SettingsError(f"a run takes 1 to {MAX_BANKS} banks, and this one has {count if tables else 0}")
    if not 0 < concentration < 1e6:
        raise SettingsError(f"the concentration is {concentration}; it must be above 0, and 1 is a good start")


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
    return (
        Source(path=Path(item)) if isinstance(item, str | os.PathLike) else item if isinstance(item, Source) else None
    )


def _stem(item: Any) -> str | None:
    source = _source(item)
    return Path(source.path.name.removesuffix(".gz")).stem if source and source.path else None


def _read(item: Any, name: str) -> Table:
    source = _source(item)
    return read_table(source) if source else from_frame(item, name)


def _load(item: Any, name: str, schema: Schema, unit: str | None) -> Conformed:
    if schema.recipe and (source := _source(item)):
        from participant.features import load

        return load(source, schema, unit)
    return conform(_read(item, name), schema, unit=unit)


def _without(schema: Schema, names: Sequence[str]) -> Schema:
    dropped = set(map(fold, names))
    if not (kept := tuple(column for column in schema.columns if fold(column.name) not in dropped)):
        raise SettingsError("every column of the schema is ignored; keep at least one")
    return schema.model_copy(update={"columns": kept})
