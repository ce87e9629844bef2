"""What is put aside while a log is read. Past a small size it goes to a temporary file, which has no name."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from participant.tables import Table
from shared.arrays import Integers
from shared.errors import StorageError
from shared.features.spans import stable_order

Records = NDArray[np.void]

MEMORY_BYTES = 2**24
RUN_BYTES = 2**24
_LINE = "\0line"  # no header can hold this name


class _Store:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def _append(self, content: Any) -> int:
        """Returns where the content starts."""
        start = self._file.seek(0, 2)
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"A large log needs room in {gettempdir()} ({error.strerror}). Make some, or set TMPDIR."
            ) from None
        return start


class Buckets(_Store):
    """Records that go in in any order, and come out by bucket. They are stored as runs, each sorted by bucket."""

    def __init__(self, kind: np.dtype[np.void], count: int, bucket_of: Callable[[Records], Integers]) -> None:
        super().__init__()
        self._kind, self._count, self._bucket_of = kind, count, bucket_of
        self._waiting: list[Records] = []
        self._edges: list[Integers] = []  # for each run, the bytes at which its buckets start, and its end

    def add(self, records: Records) -> None:
        self._waiting.append(records)
        if sum(waiting.nbytes for waiting in self._waiting) >= RUN_BYTES:
            self._write_run()

    def groups(self, rows: int = 1) -> Iterator[Records]:
        """Whole buckets in order, joined until they have so many rows. No group is empty."""
        self._write_run()
        edges, first = np.array(self._edges), 0
        before = edges.sum(axis=0) // self._kind.itemsize
        while (left := before[-1] - before[first]) > 0:
            last = int(before.searchsorted(before[first] + min(rows, left)))
            group = np.empty(before[last] - before[first], self._kind)
            room = group.view(np.uint8).data
            for start, end in edges[:, [first, last]].tolist():
                self._file.seek(start)
                room = room[self._file.readinto(room[: end - start]) :]
            yield group
            first = last

    def _write_run(self) -> None:
        records, self._waiting = np.frombuffer(b"".join(self._waiting), self._kind), []
        buckets = self._bucket_of(records)
        start = self._append(records.take(stable_order(buckets)).view(np.uint8))
        sizes = np.bincount(buckets, minlength=self._count) * self._kind.itemsize
        self._edges.append(np.cumsum(np.append(start, sizes)))


class Batches(_Store):
    """Tables that come out as they went in."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: list[tuple[Table, int, int]] = []
        self._firsts = [0]  # the number of each table's first row, and of the next row to come

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, batch: Table) -> Integers:
        """Returns a number for each row, counting on from the tables before."""
        frame = batch.frame.with_columns(pl.Series(_LINE, batch.lines))
        content = frame.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getbuffer()  # its text is the quickest
        shell = replace(batch, frame=batch.frame.clear(), lines=np.zeros(0, dtype=np.intp))
        self._kept.append((shell, self._append(content), len(content)))
        self._firsts.append(self._firsts[-1] + len(batch))
        return np.arange(*self._firsts[-2:], dtype=np.intp)

    def batch_of(self, rows: Integers) -> Integers:
        return np.searchsorted(self._firsts[1:], rows, side="right")

    def __iter__(self) -> Iterator[Table]:
        for shell, start, size in self._kept:
            self._file.seek(start)
            frame = pl.read_ipc(self._file.read(size))
            yield replace(shell, lines=frame.drop_in_place(_LINE).to_numpy(), frame=frame)
