"""Send rows down many trees at once: one step for each split number, whatever the number of trees."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.arrays import Floats, added_in_order, pieces, unbuffered
from shared.models.tree import Tree
from shared.schema import Column

Leaves = NDArray[np.uint8]  # trees × rows
Bits = NDArray[np.uint8]  # the last axis is rows, eight to a byte

CELLS = 2**23  # in one piece of the work
TABLES = 16  # looked up in one step


class Descent(NamedTuple):
    leaves: Leaves
    reached: Bits  # for each split number and tree, the rows that came to the split
    passes: Bits  # and those that would pass it


class Forest:
    """Trees as arrays of split number × tree. Shorter trees are padded with splits of a leaf that no row is in."""

    def __init__(self, trees: Sequence[Tree], inputs: Sequence[Column], grid: float | None = None) -> None:
        """With a `grid`, the leaves' values are rounded to its multiples."""
        # Trees repeat one another's tests, so each is made once; and those on one input, together.
        tests = sorted({split[1:] for tree in trees for split in tree.splits})
        numbers = {test: number for number, test in enumerate(tests)}
        depth = max((len(tree.splits) for tree in trees), default=0)
        self.divided = np.full((depth, len(trees)), depth + 1)
        self.tests = np.zeros((depth, len(trees)), dtype=np.intp)
        self.values = np.zeros((len(trees), depth + 1))
        for place, tree in enumerate(trees):
            self.divided[: len(tree.splits), place] = [split.leaf for split in tree.splits]
            self.tests[: len(tree.splits), place] = [numbers[split[1:]] for split in tree.splits]
            self.values[place, : len(tree.values)] = tree.values
        if grid:
            self.values = np.rint(self.values / grid) * grid
        self._bits = depth.bit_length()
        self._together = 8 // max(self._bits, 1)  # so many trees' leaves fit in a byte, and are looked up as one
        self._first_values = np.arange(len(trees))[:, None] * (depth + 1)
        self.inputs = np.array([place for place, _, _ in tests], dtype=np.intp)
        self._thresholds = np.array([threshold for _, threshold, _ in tests]).reshape(-1, 1)
        self._blank_passes = np.array([blank_passes for _, _, blank_passes in tests], dtype=bool).reshape(-1, 1)
        self._by_input = [
            (place, slice(first, first + count), np.equal if inputs[int(place)].kind == "category" else np.greater)
            for place, first, count in zip(*np.unique(self.inputs, return_index=True, return_counts=True), strict=True)
        ]

    def leaves(self, values: Floats) -> Leaves:
        leaves = np.zeros((len(self.values), len(values)), dtype=np.uint8)
        for rows in self.pieces(len(values)):
            leaves[:, rows] = self.descend(values[rows]).leaves
        return leaves

    def outputs(self, leaves: Leaves) -> Floats:
        return self.values.take(leaves + self._first_values)

    def total(self, values: Floats) -> Floats:
        """For each row, the sum of its leaves' values."""
        total = np.zeros(len(values))
        for rows in self.pieces(len(values)):
            total[rows] = self.total_at(self.descend(values[rows]).leaves)
        return total

    def total_at(self, leaves: Leaves) -> Floats:
        codes = np.zeros((len(self._sums), leaves.shape[1]), dtype=np.uint8)
        for member in range(self._together):
            own = leaves[member :: self._together]
            codes[: len(own)] += own * np.uint8(self.values.shape[1] ** member)
        return sum((added_in_order(sums) for _, sums in looked_up(self._sums, codes)), np.zeros(leaves.shape[1]))

    def pieces(self, rows: int) -> list[slice]:
        return pieces(rows, max(self.tests.size, 1024), CELLS)

    def descend(self, values: Floats) -> Descent:
        results, trees = self.test(values), np.arange(len(self.values))
        # Which rows are in each leaf of each tree. The last leaf is the one that padding divides.
        members = np.zeros((len(self.tests) + 2, len(trees), results.shape[1]), dtype=np.uint8)
        members[0] = 255
        passes = results[self.tests]
        reached = np.empty_like(passes)
        for step, divided in enumerate(self.divided):
            reached[step] = here = members[divided, trees]
            here ^= np.bitwise_and(here, passes[step], out=members[step + 1])
            members[divided, trees] = here
        leaves, numbers = np.zeros((len(trees), results.shape[1]), dtype=np.uint64), np.arange(len(members) - 1)
        for bit in reversed(range(self._bits)):
            having = np.bitwise_or.reduce(members[np.flatnonzero(numbers >> bit & 1)])
            leaves <<= 1
            leaves |= spread_bits(having)
        return Descent(leaves.view(np.uint8)[:, : len(values)], reached, passes)

    @unbuffered()
    def test(self, values: Floats) -> Bits:
        """Tests × rows: whether the row passes."""
        columns = values.T if values.strides[0] == values.itemsize else np.ascontiguousarray(values.T)
        results = np.empty((len(self.inputs), len(values)), dtype=bool)
        for place, tests, compare in self._by_input:
            compare(columns[place], self._thresholds[tests], out=results[tests])
        passes, blanks = np.packbits(results, axis=1), np.packbits(np.isnan(columns), axis=1)
        if blanks.any():
            passes |= blanks[self.inputs] * self._blank_passes
        return passes

    @cached_property
    def _sums(self) -> Floats:
        """For each group of trees, the sum for every choice of their leaves."""
        padded = np.pad(self.values, ((0, -len(self.values) % self._together), (0, 0)))
        sums = np.zeros((len(padded) // self._together, 1))
        for member in range(self._together):
            own = padded[member :: self._together]
            sums = (own[:, :, None] + sums[:, None, :]).reshape(len(own), own.shape[1] * sums.shape[1])
        return sums


def spread_bits(bits: Bits) -> NDArray[np.uint64]:
    """Each bit as a byte of its own, eight bytes to a number."""
    return np.unpackbits(bits).view(np.uint64).reshape(bits.shape)


def looked_up(tables: Floats, codes: NDArray[np.uint8]) -> Iterator[tuple[slice, Floats]]:
    """What each code stands for in its row's table, for a few tables at a time."""
    starts = np.arange(TABLES, dtype=np.uint16)[:, None] * tables.shape[1]
    for first in range(0, len(tables), TABLES):
        some = slice(first, first + TABLES)
        yield some, tables[some].take(codes[some] + starts[: len(codes[some])])
