"""A snapshot of more records than fit in memory. Each task visits them a few partitions at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import call
from typing import Any

import numpy as np

from participant.parallel import in_parallel
from participant.privacy.block import Block, Notes
from participant.privacy.deck import Dealer, Deck, Preparation, in_batches, turns
from participant.privacy.draws import Digests, Draws
from participant.privacy.snapshot import Load, Records, Snapshot, Units
from shared.accounting import Part

Runner = Callable[[Sequence[Callable[[], Any]]], Iterable[Any]]  # calls the jobs; their results come in order

on_this_machine: Runner = partial(in_parallel, call)


@dataclass(frozen=True)
class Partition:
    """Whole units of one pile, and no unit that is also in another partition."""

    pile: int
    read: Callable[[], Records]


@dataclass(frozen=True)
class Partitioned:
    partitions: Sequence[Partition]
    runner: Runner = on_this_machine


class PartitionedSnapshot(Snapshot):
    """Draws belong to units, so a partition can be split into training and holdout anywhere, any number of times."""

    def __init__(self, records: Partitioned, secret: bytes) -> None:
        self._partitions, self._run = records.partitions, records.runner
        self._notes: defaultdict[tuple[Part, int], dict[int, Notes]] = defaultdict(dict)  # by partition, then block
        draws = Draws(secret)
        checksums = self._run([partial(_checksum, partition, draws) for partition in self._partitions])
        self._start(draws, np.sum(list(checksums), axis=0, dtype=np.uint64))

    def over[T](self, part: Part, work: Callable[[Iterable[Block]], T]) -> Iterator[T]:
        jobs = [
            partial(_work_on, partition, self.draws, part, work, self._notes[part, number])
            for number, partition in enumerate(self._partitions)
        ]
        for number, (result, notes) in enumerate(self._run(jobs)):
            self._notes[part, number] = notes
            yield result

    def blocks(self, part: Part) -> list[Block]:
        return list(chain.from_iterable(self.over(part, list)))

    def training_loads(self) -> list[Load]:
        return [partial(_training_blocks, partition, self.draws) for partition in self._partitions]

    def deck(self, preparation: Preparation) -> Dealer:
        return _PileByPile(self._partitions, self.draws, preparation)


@dataclass(frozen=True)
class _PileByPile:
    """Each step needs the one before it, so this stays on one machine. Its other cores get the next piles ready."""

    partitions: Sequence[Partition]
    draws: Draws
    preparation: Preparation

    def deal(self, epoch: int, count: int) -> Iterator[Iterable[Block]]:
        def numbered(pile: int) -> list[tuple[int, Block]]:
            parts = [Units(partition.read(), self.draws) for partition in self.partitions if partition.pile == pile]
            blocks = (block for units in parts for block in units.blocks("training"))
            piles = np.full(sum(len(units.training_piles) for units in parts), pile, dtype=np.uint8)
            return list(Deck(blocks, piles, self.draws, self.preparation).numbered(epoch, count))

        in_turn = sorted({partition.pile for partition in self.partitions}, key=turns(self.draws, epoch).item)
        return in_batches(chain.from_iterable(in_parallel(numbered, in_turn)), count)


def _checksum(partition: Partition, draws: Draws) -> Digests:
    return Units(partition.read(), draws).checksum()


def _training_blocks(partition: Partition, draws: Draws) -> list[Block]:
    return list(Units(partition.read(), draws).blocks("training"))


def _work_on[T](
    partition: Partition, draws: Draws, part: Part, work: Callable[[Iterable[Block]], T], notes: dict[int, Notes]
) -> tuple[T, dict[int, Notes]]:
    blocks = enumerate(Units(partition.read(), draws).blocks(part))
    return work(replace(block, notes=notes.setdefault(number, {})) for number, block in blocks), notes
