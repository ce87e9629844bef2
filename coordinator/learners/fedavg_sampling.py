"""Which banks train in which round."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np


class Rota:
    """Banks take turns, in an order drawn at random: those asked least so far go first, whatever their size.

    So none is starved, and none is asked more than `most_turns` times, over which it divides its budget.
    """

    def __init__(self, banks: int, fraction: float, rounds: int, random: np.random.Generator) -> None:
        self.per_round = math.ceil(fraction * banks - 1e-9) or 1
        self.most_turns = math.ceil(rounds * self.per_round / banks)
        self._random = random
        self._turns: Counter[str] = Counter()

    def draw(self, banks: Sequence[str]) -> tuple[str, ...]:
        """The next round's banks. After some have left the run, the others may run out of turns, and none come."""
        shuffled = [banks[place] for place in self._random.permutation(len(banks)).tolist()]
        waiting = [bank for bank in shuffled if self._turns[bank] < self.most_turns]
        chosen = sorted(waiting, key=self._turns.__getitem__)[: self.per_round]
        self._turns.update(chosen)
        return tuple(sorted(chosen))
