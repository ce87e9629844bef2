"""A snapshot of more records than fit in memory. Each query visits them one partition at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from participant.privacy.block import Block
from participant.privacy.draws import Digests, Draws
from participant.privacy.snapshot import Records, Snapshot
from shared.accounting import Part

T = TypeVar("T")

Partition = Callable[[], Records]  # whole units, and no unit that is also in another
Mapper = Callable[[Callable[[Partition], Any], Sequence[Partition]], Iterable[Any]]  # results come in order

MOST_THREADS = 4  # each holds a partition in memory


def on_this_machine(visit: Callable[[Partition], T], partitions: Sequence[Partition]) -> list[T]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
        return list(threads.map(visit, partitions))


@dataclass(frozen=True)
class Partitioned:
    partitions: Sequence[Partition]
    mapper: Mapper = on_this_machine


class PartitionedSnapshot(Snapshot):
    """Draws belong to units, so a partition can be split into training and holdout anywhere, any number of times."""

    def __init__(self, records: Partitioned, secret: bytes) -> None:
        self._records = records
        self._start(Draws(secret), np.sum(self._visit(partial(_checksum, secret)), axis=0, dtype=np.uint64))

    def over(self, part: Part, work: Callable[[list[Block]], T]) -> list[T]:
        return self._visit(partial(_work_on, self.draws.secret, part, work))

    def blocks(self, part: Part) -> list[Block]:
        """All at once, in memory. Only local training needs that."""
        return [block for snapshot in self._loaded for block in snapshot.blocks(part)]

    @cached_property
    def _loaded(self) -> list[Snapshot]:
        return [Snapshot(partition(), self.draws.secret) for partition in self._records.partitions]

    def _visit(self, visit: Callable[[Partition], T]) -> list[T]:
        return list(self._records.mapper(visit, self._records.partitions))


def _checksum(secret: bytes, partition: Partition) -> Digests:
    return Snapshot(partition(), secret).checksum


def _work_on(secret: bytes, part: Part, work: Callable[[list[Block]], T], partition: Partition) -> T:
    return work(Snapshot(partition(), secret).blocks(part))
