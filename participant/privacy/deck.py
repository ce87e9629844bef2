"""Training units made ready once for a run, and dealt into new batches for each epoch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from participant.privacy.block import Block
from participant.privacy.draws import Draws
from shared.arrays import Integers


@dataclass(frozen=True)
class Preparation:
    """Turns a block into one with the same units. Like a query, it makes a unit's rows from that unit's alone."""

    key: object  # equal keys make equal blocks
    make: Callable[[Block, Draws], Block]
    piece_rows: int  # how many rows to work on at a time, to stay in the processor's cache


class Deck:
    def __init__(self, blocks: Sequence[Block], draws: Draws, preparation: Preparation) -> None:
        self.key = preparation.key
        self._draws = draws
        self._piece_rows = preparation.piece_rows
        made = [preparation.make(block, draws) for block in blocks]
        self._digests = np.concatenate([block.digests for block in made])
        self._labels = np.concatenate([block.labels for block in made])
        self._values = np.empty((len(self._labels), made[0].values.shape[1]))  # row-major: a batch gathers whole rows
        np.concatenate([block.values for block in made], out=self._values)
        self._sizes = np.concatenate([block.by_unit(np.ones(block.rows)) for block in made]).astype(np.intp)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._whole = list(self._pieces(np.arange(len(self._digests))))

    def deal(self, epoch: int, count: int) -> Iterator[list[Block]]:
        """Each unit in one of `count` batches, by a draw of its own. A batch may be empty, and is never drawn again."""
        if count == 1:
            yield self._whole
            return
        drawn = (self._draws.uniform("batch", epoch, self._digests) * count).astype(np.uint16)
        order = np.argsort(drawn, kind="stable")
        for start, end in pairwise([0, *np.cumsum(np.bincount(drawn, minlength=count))]):
            yield list(self._pieces(order[start:end]))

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
