"""The one way in for every file, folder and query."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from participant.tables.delimited import read_delimited
from participant.tables.frames import from_columns
from participant.tables.source import Source, as_source
from participant.tables.table import Spelling, Table, listed
from shared.errors import DataError
from shared.schema import fold

PARQUET_BATCH_ROWS = 100_000
_PARQUET = {".parquet", ".pq"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_FOREIGN = {".json", ".jsonl", ".ndjson", ".xml", ".zip", ".pdf", ".db", ".sqlite", ".pkl", ".feather", ".bz2", ".xz"}


def read_table(source: Source | Path, numbers: Collection[str] | None = None) -> Table:
    """The whole source. `numbers` names the columns that will be wanted as numbers; it only saves time."""
    table = joined(list(_batches(source, numbers, whole=True)), source)
    rows = len(table)

    @cache
    def reread(name: str) -> pl.Series:
        cells = pl.concat([batch.frame[name] for batch in read_batches(source)])
        if len(cells) != rows:
            raise DataError(f"{as_source(source).path} changed while it was being read. Try again once it is complete.")
        return cells

    return replace(table, reread=reread)


def joined(batches: list[Table], source: Source | Path) -> Table:
    """Batches of one source as one table."""
    parts = list(dict.fromkeys(part for batch in batches for part in batch.parts))
    owners = [
        np.full(len(batch), parts.index(batch.parts[0])) + (0 if batch.part_of_row is None else batch.part_of_row)
        for batch in (batches if len(parts) > 1 else ())
    ]
    return Table(
        name=str(as_source(source).path) if len(parts) > 1 else batches[0].name,
        frame=pl.concat(alike([batch.frame for batch in batches]), rechunk=False),
        lines=np.concatenate([batch.lines for batch in batches]),
        parts=tuple(parts),
        part_of_row=np.concatenate(owners) if owners else None,
        spelling=batches[0].spelling,
        parsed=frozenset(fold(name) for batch in batches for name in batch.parsed),
    )


def read_batches(source: Source | Path, numbers: Collection[str] = ()) -> Iterator[Table]:
    """The source in order, in at least one batch of bounded size. Columns in `numbers` may lose their spelling."""
    return _batches(source, numbers, whole=False)


def _batches(source: Source | Path, numbers: Collection[str] | None, whole: bool) -> Iterator[Table]:
    source = as_source(source)
    if source.path is None:
        from participant.tables.database import read_query

        assert source.url is not None
        assert source.query is not None
        _forbid_decimal_comma(source, "a query")
        yield from read_query(source.url.get_secret_value(), source.query, source.day_first)
        return
    folded = None if numbers is None else set(map(fold, numbers))
    first = None
    try:
        for file in _files(source.path):
            for index, batch in enumerate(_read_file(file, source, folded, whole)):
                if first is None:
                    first, decimal = replace(batch, frame=batch.frame.clear()), batch.spelling.decimal
                elif index == 0 and batch.spelling.decimal != decimal:
                    raise DataError(f"{batch.name} and {first.name} are not written alike. Export the parts one way.")
                yield _aligned(batch, first)
    except OSError as error:
        raise DataError(f"{error.filename or source.path} cannot be read: {error.strerror or error}.") from None


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Spark, Excel and the like leave markers and lock files beside the parts.
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(step.startswith((".", "_", "~$")) for step in file.relative_to(path).parts)
    ]
    if not files:
        raise DataError(f"The folder {path} holds no files. Put the table's parts in it.")
    if len(kinds := sorted({file.suffix.lower() for file in files})) > 1:
        raise DataError(f"The folder {path} mixes {listed(kinds)} files. Keep only the parts of one table in it.")
    return files


def _read_file(path: Path, source: Source, numbers: Collection[str] | None, whole: bool) -> Iterator[Table]:
    suffix = path.suffix.lower()
    path.stat()
    if suffix in _PARQUET:
        yield from _read_parquet(path, source, whole)
    elif suffix in _WORKBOOKS:
        from participant.tables.workbook import read_workbook

        _forbid_decimal_comma(source, "a workbook")
        yield read_workbook(path, source)
    elif suffix in _FOREIGN:
        raise DataError(f"{path}: {suffix} files are not read. Give CSV, TSV, gzip, Parquet or Excel, or a SQL query.")
    else:
        yield from read_delimited(path, source, numbers)


def _read_parquet(path: Path, source: Source, whole: bool) -> Iterator[Table]:
    spelling, done = Spelling(source.decimal or ".", source.day_first), 0
    try:
        scan = pl.scan_parquet(path, glob=False)
        for frame in [scan.collect()] if whole else scan.collect_batches(chunk_size=PARQUET_BATCH_ROWS):
            yield from_columns(frame.columns, frame.get_columns(), str(path), spelling, first_row=done + 1)
            done += frame.height
        if not done:
            yield from_columns((empty := scan.clear().collect()).columns, empty.get_columns(), str(path), spelling)
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"{path} is not a whole Parquet file ({str(error).splitlines()[0]}). Export it again."
        ) from None


def _forbid_decimal_comma(source: Source, what: str) -> None:
    if source.decimal == ",":
        raise DataError(f"`decimal` does not apply to {what}, which has real numbers. Convert the text cells to those.")


def _aligned(batch: Table, first: Table) -> Table:
    """A later part under the first part's names, order and spelling."""
    names = first.frame.columns
    if batch.frame.columns != names:
        odd = [name for name in names if not batch.has(name)] + [
            name for name in batch.frame.columns if not first.has(name)
        ]
        if odd:
            raise DataError(f"Only one of {first.name} and {batch.name} has {listed(odd)}. Give all parts one header.")
        batch = replace(batch, frame=pl.DataFrame({name: batch.column(name) for name in names}))
    return replace(batch, spelling=first.spelling)


def alike[Frame: (pl.DataFrame, pl.LazyFrame)](frames: list[Frame]) -> list[Frame]:
    """Where parts disagree on a type, text holds both exactly; a wider number type might not."""
    schemas = [frame.collect_schema() for frame in frames]
    mixed = {name: pl.String for name, kind in schemas[0].items() if any(other[name] != kind for other in schemas)}
    return [frame.cast(mixed) for frame in frames] if mixed else frames  # type: ignore[arg-type]
