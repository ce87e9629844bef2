"""Which inputs a forest's total is owed to.

Wherever a row leaves the typical row's way, the split's input is credited with the difference that this makes to a
row that is typical from there on. So the effects add up to a row's total less the typical row's.
"""

import numpy as np

from shared.arrays import Flags, Floats
from shared.models.forest import Forest, looked_up, spread_bits

_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)  # bit × byte


class Credits:
    """Splits on one input are taken eight at a time: a byte says at which of them a row turned off."""

    def __init__(self, forest: Forest, typical: Floats) -> None:
        self._forest = forest
        usual = forest.test(typical[None, :])[forest.tests, 0] >= 128
        self._usual = usual[:, :, None] * np.uint8(255)
        jumps, inputs = _jumps(forest, usual).ravel(), forest.inputs[forest.tests].ravel()
        places = np.unique(inputs[jumps != 0])
        splits = [np.flatnonzero((inputs == place) & (jumps != 0)) for place in places]
        eights = [np.pad(own, (0, -len(own) % 8), constant_values=-1).reshape(-1, 8) for own in splits]
        self._eights = np.concatenate([np.empty((0, 8), np.intp), *eights])
        self._tables = np.append(jumps, 0.0)[self._eights] @ _BYTES
        self._inputs = inputs[self._eights[:, 0]]  # of each table, rising

    def explained(self, values: Floats) -> tuple[Floats, Floats]:
        totals, effects = np.zeros(len(values)), np.zeros(values.shape[::-1])
        for rows in self._forest.pieces(len(values)):
            leaves, reached, passes = self._forest.descend(values[rows])
            totals[rows] = self._forest.total_at(leaves)
            turned = (reached & (passes ^ self._usual)).reshape(-1, reached.shape[2])
            words = np.zeros((len(self._eights), turned.shape[1]), dtype=np.uint64)
            for splits in self._eights.T:
                words <<= 1
                words |= spread_bits(turned[splits])
            codes = words.view(np.uint8)[:, : leaves.shape[1]]
            for some, amounts in looked_up(self._tables, codes):
                places = self._inputs[some]
                owners = places == np.arange(places[0], places[-1] + 1)[:, None]
                effects[places[0] : places[-1] + 1, rows] += owners.astype(np.float64) @ amounts
        return totals, effects.T


def _jumps(forest: Forest, usual: Flags) -> Floats:
    """For each split, what going the unusual way adds; 0 for padding."""
    jumps, reached, trees = np.zeros(usual.shape), forest.values.copy(), np.arange(len(forest.values))
    for step in reversed(range(len(usual))):
        real = trees[forest.divided[step] <= step]
        leaf, goes = forest.divided[step, real], usual[step, real]
        failed, passed = reached[real, leaf], reached[real, step + 1]
        jumps[step, real] = np.where(goes, failed - passed, passed - failed)
        reached[real, leaf] = np.where(goes, passed, failed)
    return jumps
