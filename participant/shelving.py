"""Check a source that is too large for memory batch by batch, and keep it on disk in partitions of whole units.

The copy is what runs read, so a file that changes or breaks later cannot cause an error that the coordinator sees.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
import polars as pl

from participant.features.loading import load_with_table, number_names
from participant.holdings import Holdings, piles_of, records_of
from participant.privacy.partitioned import Partition, Partitioned, Runner, on_this_machine
from participant.privacy.snapshot import Records
from participant.tables import Conformed, Source, Table, read_batches
from participant.tables.conforming import with_rows
from shared.errors import StorageError
from shared.schema import Column, Schema

MEMORY_CELLS = 32_000_000  # about a million rows of 30 features
SMALL_BYTES = 32 * 2**20  # files below this are never worth a second look
BUFFER_CELLS = 16_000_000
PARTITION_CELLS = 4_000_000

# No column of a schema or a report can have these names.
_LABEL, _UNIT, _EXTRA, _PILE = (f"\0{name}" for name in ("label", "unit", "extra ", "pile"))


def is_large(source: Source) -> bool:
    """Whether a file or folder holds more than MEMORY_CELLS. It reads no further than it must to tell."""
    if source.path is None or source.log is not None or not source.path.exists():
        return False
    files = source.path.rglob("*") if source.path.is_dir() else [source.path]
    if sum(file.stat().st_size for file in files) < SMALL_BYTES:
        return False
    cells = accumulate(len(batch) * batch.frame.width for batch in read_batches(source))
    return any(so_far > MEMORY_CELLS for so_far in cells)


@dataclass(frozen=True)
class Shelf:
    parts: tuple[tuple[int, Path], ...]  # each partition's pile and file
    empty: Conformed  # the checked table with no rows: its schema, and what it lacks
    rows: int
    frauds: int

    def holdings(self, runner: Runner = on_this_machine) -> Holdings:
        return Holdings(self.empty.schema, partial(self.partitioned, runner=runner))

    def partitioned(self, columns: Sequence[Column], runner: Runner = on_this_machine) -> Partitioned:
        read = partial(_records, self.empty, tuple(columns))
        return Partitioned([Partition(pile, partial(read, pile, file)) for pile, file in self.parts], runner)

    def sample(self) -> tuple[Conformed, pl.DataFrame]:
        """As many whole units as fit in memory, with their extra columns, for the bank's own edition and report."""
        count = math.ceil(len(self.parts) * MEMORY_CELLS / (self.rows * self.empty.frame.width))
        return _read(self.empty, [file for _, file in self.parts[:count]])


def shelve(
    source: Source,
    schema: Schema,
    unit: str | None,
    folder: Path,
    extras: Callable[[Table], pl.DataFrame] = lambda table: pl.DataFrame(),
) -> Shelf:
    """`folder` must be empty, and private: it gets a copy of the records."""
    rows = frauds = 0
    empty = None

    def checked() -> Iterator[pl.DataFrame]:
        nonlocal rows, frauds, empty
        for batch in with_rows(read_batches(source, number_names(schema, unit))):
            table, _ = load_with_table(batch, schema, unit)
            empty = empty if empty is not None else table.take(np.zeros(0, dtype=np.intp))
            added = [pl.Series(_LABEL, table.labels), pl.Series(_PILE, piles_of(table))]
            added += [] if table.units is None else [table.units.alias(_UNIT)]
            added += [column.alias(_EXTRA + column.name) for column in extras(batch)]
            rows, frauds = rows + len(table), frauds + int(table.labels.sum())
            yield table.frame.with_columns(added)

    pieces: defaultdict[int, list[tuple[Path, int]]] = defaultdict(list)
    for number, buffered in enumerate(_buffered(checked())):
        for (pile,), frame in buffered.partition_by(_PILE, as_dict=True, include_key=False).items():
            pieces[pile].append((_write(frame, folder / f"{pile:03}-{number:06}.arrows"), frame.height * frame.width))
    assert empty is not None
    # Equal rows share a pile, so one may be very large. Only a customer's rows must be read together.
    most = PARTITION_CELLS if unit is None else math.inf
    parts = tuple((pile, _joined(files)) for pile in sorted(pieces) for files in _grouped(pieces[pile], most))
    return Shelf(parts, empty, rows, frauds)


def _grouped(pieces: list[tuple[Path, int]], most_cells: float) -> Iterator[list[Path]]:
    so_far = zip(pieces, accumulate(cells for _, cells in pieces), strict=True)
    for _, group in groupby(so_far, lambda item: item[1] // most_cells):
        yield [file for (file, _), _ in group]


def _joined(files: list[Path]) -> Path:
    """Every round reads a partition, and one file is three times as quick as forty."""
    if len(files) == 1:
        return files[0]
    frame = _concatenated(files).rechunk()
    for file in files:
        file.unlink()
    return _write(frame, files[0])


def _write(frame: pl.DataFrame, file: Path) -> Path:
    try:
        frame.write_ipc_stream(file)  # which opens more quickly than an IPC file
    except (OSError, pl.exceptions.ComputeError) as error:
        raise StorageError(f"the checked data cannot be kept in {file.parent} ({error}); make room there") from None
    return file


def _buffered(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Batches joined into larger ones, so that a partition is not a heap of tiny files."""
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if sum(it.height for it in waiting) * frame.width >= BUFFER_CELLS:
            yield pl.concat(waiting)
            waiting = []
    if waiting:
        yield pl.concat(waiting)


def _concatenated(files: Sequence[Path]) -> pl.DataFrame:
    try:
        return pl.concat(pl.read_ipc_stream(file) for file in files)
    except OSError as error:
        raise StorageError(f"the checked copy of the data is gone ({error}); restart the participant") from None


def _read(empty: Conformed, files: Sequence[Path]) -> tuple[Conformed, pl.DataFrame]:
    frame = _concatenated(files)
    table = replace(
        empty,
        frame=pl.DataFrame([frame[name] for name in empty.frame.columns]),
        labels=frame[_LABEL].to_numpy(),
        units=frame.get_column(_UNIT, default=None),
    )
    return table, pl.DataFrame([it.alias(it.name.removeprefix(_EXTRA)) for it in frame if it.name.startswith(_EXTRA)])


def _records(empty: Conformed, columns: Sequence[Column], pile: int, file: Path) -> Records:
    return records_of(_read(empty, [file])[0], columns, pile)
