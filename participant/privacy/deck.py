"""Training units made ready once for a run, and dealt into new batches for each epoch.

Every unit lies in one of PILES piles, by a hash of that unit alone. An epoch puts the piles in a drawn order, gives
each unit a drawn place within its pile, and cuts that line into batches. A large bank then needs only a pile at a time
in memory. A small one deals in the same way, or one more unit could make it a large one and so move every other.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from participant.privacy.block import Block
from participant.privacy.draws import Draws
from shared.arrays import Integers

Piles = NDArray[np.uint8]

PILES = 256


@dataclass(frozen=True)
class Preparation:
    """Turns a block into one with the same units. Like a query, it makes a unit's rows from that unit's alone."""

    key: object  # equal keys make equal blocks
    make: Callable[[Block, Draws], Block]
    piece_rows: int  # how many rows to work on at a time, to stay in the processor's cache


class Dealer(Protocol):
    def deal(self, epoch: int, count: int) -> Iterable[Iterable[Block]]:
        """Each unit in one of `count` batches, by draws of its own. A batch may be empty, and is never drawn again."""


class Deck:
    def __init__(self, blocks: Iterable[Block], piles: Piles, draws: Draws, preparation: Preparation) -> None:
        self.key = preparation.key
        self._piles, self._draws = piles, draws
        self._piece_rows = preparation.piece_rows
        made = [preparation.make(block, draws) for block in blocks]
        self._digests = np.concatenate([block.digests for block in made])
        self._labels = np.concatenate([block.labels for block in made])
        self._values = np.empty((len(self._labels), made[0].values.shape[1]))  # row-major: a batch gathers whole rows
        np.concatenate([block.values for block in made], out=self._values)
        self._sizes = np.concatenate([block.by_unit(np.ones(block.rows)) for block in made]).astype(np.intp)
        self._starts = np.cumsum(self._sizes) - self._sizes

    def deal(self, epoch: int, count: int) -> Iterator[list[Block]]:
        return map(list, in_batches(self.numbered(epoch, count), count))

    def numbered(self, epoch: int, count: int) -> Iterator[tuple[int, Block]]:
        """Blocks with the numbers of their batches, which rise."""
        if count == 1:
            return ((0, block) for block in self._whole)
        places = (self._draws.uniform("batch", epoch, self._digests) * count).astype(np.intp)
        drawn = ((turns(self._draws, epoch)[self._piles] * count + places) // PILES).astype(np.uint16)
        order = np.argsort(drawn, kind="stable")
        return ((batch, block) for batch, units in stretches(drawn[order]) for block in self._pieces(order[units]))

    @cached_property
    def _whole(self) -> list[Block]:
        return list(self._pieces(np.arange(len(self._digests))))

    def _pieces(self, units: Integers) -> Iterator[Block]:
        step = max(1, self._piece_rows * len(self._digests) // max(len(self._labels), 1))
        for first in range(0, len(units), step):
            yield self._block(units[first : first + step])

    def _block(self, units: Integers) -> Block:
        rows, owners = units, None
        if len(self._labels) > len(self._digests):
            sizes = self._sizes[units]
            owners = np.repeat(np.arange(len(units)), sizes)
            rows = np.arange(len(owners)) + (self._starts[units] - np.cumsum(sizes) + sizes)[owners]
        is_range = rows[-1] - rows[0] + 1 == len(rows)
        values = self._values[rows[0] : rows[-1] + 1] if is_range else self._values.take(rows, axis=0)
        return Block(values, self._labels[rows], self._digests.take(units, axis=0), owners)


def turns(draws: Draws, epoch: int) -> Integers:
    """Each pile's place in the epoch."""
    piles = np.arange(PILES, dtype=np.uint64).repeat(2).reshape(PILES, 2)
    return np.argsort(draws.uniform("pile", epoch, piles))


def stretches(rising: NDArray[np.integer]) -> Iterator[tuple[int, slice]]:
    """Each number, and where it stands."""
    starts = np.flatnonzero(np.diff(rising, prepend=-1)).tolist()
    return ((int(rising[start]), slice(start, end)) for start, end in pairwise([*starts, len(rising)]))


def in_batches[T](numbered: Iterable[tuple[int, T]], count: int) -> Iterator[Iterable[T]]:
    """The items of each number below `count`. They are read as they are used, and are gone once the next batch is."""
    done = 0
    for number, items in groupby(numbered, itemgetter(0)):
        yield from [()] * (number - done)
        yield map(itemgetter(1), items)
        done = number + 1
    yield from [()] * (count - done)
