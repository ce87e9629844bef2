"""Send rows down many trees at once: one step for each split number, whatever the number of trees."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from shared.arrays import Flags, Floats
from shared.models.tree import MAX_LEAVES, Tree
from shared.schema import Column

Leaves = NDArray[np.uint8]  # trees × rows

CELLS = 2**18  # trees × rows in one piece, so that the work stays in the processor's cache


class Forest:
    """Trees as arrays of split number × tree. Shorter trees are padded with splits of a leaf that no row is in."""

    def __init__(self, trees: Sequence[Tree], inputs: Sequence[Column]) -> None:
        # Trees repeat one another's tests, so each is made once; and those on one input, together.
        tests = sorted({split[1:] for tree in trees for split in tree.splits})
        numbers = {test: number for number, test in enumerate(tests)}
        depth = max((len(tree.splits) for tree in trees), default=0)
        self._divided = np.full((depth, len(trees), 1), MAX_LEAVES, dtype=np.uint8)
        self._tests = np.zeros((depth, len(trees)), dtype=np.intp)
        self.values = np.zeros((len(trees), depth + 1))
        for place, tree in enumerate(trees):
            self._divided[: len(tree.splits), place, 0] = [split.leaf for split in tree.splits]
            self._tests[: len(tree.splits), place] = [numbers[split[1:]] for split in tree.splits]
            self.values[place, : len(tree.values)] = tree.values
        self._first_values = np.arange(len(trees))[:, None] * (depth + 1)
        self._inputs = np.array([place for place, _, _ in tests], dtype=np.intp)
        self._thresholds = np.array([threshold for _, threshold, _ in tests]).reshape(-1, 1)
        self._blank_passes = np.array([blank_passes for _, _, blank_passes in tests], dtype=bool).reshape(-1, 1)
        self._by_input = [
            (place, slice(first, first + count), np.equal if inputs[place].kind == "category" else np.greater)
            for place, first, count in zip(*np.unique(self._inputs, return_index=True, return_counts=True), strict=True)
        ]

    def leaves(self, values: Floats) -> Leaves:
        leaves = np.zeros((len(self.values), len(values)), dtype=np.uint8)
        for rows, results in self._pieces(values):
            leaves[:, rows] = self._descend(results)
        return leaves

    def outputs(self, leaves: Leaves) -> Floats:
        return self.values.take(leaves + self._first_values)

    def total(self, values: Floats) -> Floats:
        """For each row, the sum of its leaves' values."""
        total = np.zeros(len(values))
        for rows, results in self._pieces(values):
            outputs = self.outputs(self._descend(results))
            # numpy adds up a lone column in another order, and a row's last bit must not depend on its company.
            total[rows] = outputs.sum(axis=0) if results.shape[1] > 1 else np.cumsum(np.append(0.0, outputs))[-1]
        return total

    def effects(self, values: Floats, typical: Floats) -> Floats:
        """Rows × inputs. They add up to a row's total less the typical row's.

        Wherever a row leaves the typical row's way, the split's input is credited with the difference that this makes
        to a row that is typical from there on.
        """
        jumps, usual = self._jumps(typical)
        effects = np.zeros(values.shape[::-1])
        for rows, results in self._pieces(values):
            leaves = np.zeros((len(self.values), results.shape[1]), dtype=np.uint8)
            for step, tests in enumerate(self._tests):
                here, passes = leaves == self._divided[step], results[tests]
                credit = np.zeros((len(effects), len(tests)))
                credit[self._inputs[tests], np.arange(len(tests))] = jumps[step]
                effects[:, rows] += credit @ (here & (passes != usual[step, :, None]))
                leaves[here & passes] = step + 1
        return effects.T

    def _jumps(self, typical: Floats) -> tuple[Floats, Flags]:
        """For each split, what going the unusual way adds, and whether the typical row passes."""
        jumps, usual = np.zeros(self._tests.shape), self._test(typical[None, :])[self._tests, 0]
        reached, trees = self.values.copy(), np.arange(len(self.values))
        for step in reversed(range(len(self._tests))):
            real = self._divided[step, :, 0] < MAX_LEAVES
            leaf = np.where(real, self._divided[step, :, 0], 0)
            usual[step] &= real
            failed, passed = reached[trees, leaf], reached[:, step + 1]
            jumps[step] = np.where(usual[step], failed - passed, passed - failed)
            reached[trees, leaf] = np.where(usual[step], passed, failed)
        return jumps, usual

    def _pieces(self, values: Floats) -> Iterator[tuple[slice, Flags]]:
        size = min(max(CELLS // max(len(self.values), 1), 256), 8192)
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            yield rows, self._test(values[rows])

    def _test(self, values: Floats) -> Flags:
        """Tests × rows: whether the row passes."""
        columns = np.ascontiguousarray(values.T)
        results = np.empty((len(self._inputs), len(values)), dtype=bool)
        blanks = np.isnan(columns)
        for place, tests, compare in self._by_input:
            compare(columns[place], self._thresholds[tests], out=results[tests])
        if blanks.any():
            results |= blanks[self._inputs] & self._blank_passes
        return results

    def _descend(self, results: Flags) -> Leaves:
        leaves = np.zeros((len(self.values), results.shape[1]), dtype=np.uint8)
        for step, (divided, tests) in enumerate(zip(self._divided, self._tests, strict=True)):
            moves = results[tests] & (leaves == divided)
            # The new leaf has the highest number yet, and a maximum is far quicker than a masked assignment.
            np.maximum(leaves, moves.view(np.uint8) * np.uint8(step + 1), out=leaves)
        return leaves
