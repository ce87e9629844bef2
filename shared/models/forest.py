"""Send rows down many trees at once: one step for each split number, whatever the number of trees."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from shared.arrays import Flags, Floats
from shared.models.tree import MAX_LEAVES, Tree
from shared.schema import Column

Leaves = NDArray[np.uint8]  # trees × rows

CELLS = 2**17  # trees × rows in one piece, so that the work stays in the processor's cache


class Forest:
    """Trees as arrays of split number × tree. Shorter trees are padded with splits of a leaf that no row is in."""

    def __init__(self, trees: Sequence[Tree], inputs: Sequence[Column]) -> None:
        depth = max((len(tree.splits) for tree in trees), default=0)
        splits = np.zeros((depth, len(trees), 4))
        splits[..., 0] = MAX_LEAVES
        self.values = np.zeros((len(trees), depth + 1))
        for place, tree in enumerate(trees):
            splits[: len(tree.splits), place] = np.reshape(tree.splits, (-1, 4))
            self.values[place, : len(tree.values)] = tree.values
        self._divided = splits[..., 0:1].astype(np.uint8)
        self._inputs = splits[..., 1].astype(np.intp)
        self._thresholds = splits[..., 2:3].copy()
        self._blank_passes = splits[..., 3:4] > 0
        self._is_category = np.array([column.kind == "category" for column in inputs])[self._inputs][..., None]
        self._first_values = np.arange(len(trees))[:, None] * (depth + 1)

    def leaves(self, values: Floats) -> Leaves:
        leaves = np.zeros((len(self.values), len(values)), dtype=np.uint8)
        for rows, columns in self._pieces(values):
            leaves[:, rows] = self._descend(columns)
        return leaves

    def total(self, values: Floats) -> Floats:
        """For each row, the sum of its leaves' values."""
        total = np.zeros(len(values))
        for rows, columns in self._pieces(values):
            total[rows] = self.values.take(self._descend(columns) + self._first_values).sum(axis=0)
        return total

    def effects(self, values: Floats, typical: Floats) -> Floats:
        """Rows × inputs. They add up to a row's total less the typical row's.

        Wherever a row leaves the typical row's way, the split's input is credited with the difference that this makes
        to a row that is typical from there on.
        """
        jumps, usual = self._jumps(typical)
        effects = np.zeros(values.shape[::-1])
        for rows, columns in self._pieces(values):
            leaves = np.zeros((len(self.values), columns.shape[1]), dtype=np.uint8)
            for step, inputs in enumerate(self._inputs):
                here, passes = leaves == self._divided[step], self._passes(step, columns)
                credit = np.zeros((len(columns), len(inputs)))
                credit[inputs, np.arange(len(inputs))] = jumps[step]
                effects[:, rows] += credit @ (here & (passes != usual[step, :, None]))
                leaves[here & passes] = step + 1
        return effects.T

    def _jumps(self, typical: Floats) -> tuple[Floats, Flags]:
        """For each split, what going the unusual way adds, and whether the typical row passes."""
        jumps, usual = np.zeros(self._inputs.shape), np.zeros(self._inputs.shape, dtype=bool)
        reached, trees = self.values.copy(), np.arange(len(self.values))
        for step in reversed(range(len(self._inputs))):
            real = self._divided[step, :, 0] < MAX_LEAVES
            leaf = np.where(real, self._divided[step, :, 0], 0)
            usual[step] = self._passes(step, typical[:, None])[:, 0] & real
            failed, passed = reached[trees, leaf], reached[:, step + 1]
            jumps[step] = np.where(usual[step], failed - passed, passed - failed)
            reached[trees, leaf] = np.where(usual[step], passed, failed)
        return jumps, usual

    def _pieces(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        size = max(CELLS // max(len(self.values), 1), 64)
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            yield rows, np.ascontiguousarray(values[rows].T)

    def _descend(self, columns: Floats) -> Leaves:
        leaves = np.zeros((len(self.values), columns.shape[1]), dtype=np.uint8)
        for step, divided in enumerate(self._divided):
            moves = self._passes(step, columns) & (leaves == divided)
            # The new leaf has the highest number yet, and a maximum is far quicker than a masked assignment.
            np.maximum(leaves, moves.view(np.uint8) * np.uint8(step + 1), out=leaves)
        return leaves

    def _passes(self, step: int, columns: Floats) -> Flags:
        tested, is_category = columns[self._inputs[step]], self._is_category[step]
        passes: Flags = tested > self._thresholds[step]
        if is_category.any():
            passes = (passes & ~is_category) | ((tested == self._thresholds[step]) & is_category)
        if self._blank_passes[step].any():
            passes |= np.isnan(tested) & self._blank_passes[step]
        return passes
