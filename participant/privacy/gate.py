"""The one way out for any number that depends on a bank's records: clip it, pay for it, add noise.

A gate is opened for one task, with the cost that the ledger is about to charge as its allowance. The code that does
the task holds the gate and not the records, so all that it returns is computed from what the gate let through.
"""

import math
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NewType

import numpy as np
from randomgen import ChaCha

from participant.privacy.block import Block
from participant.privacy.clipping import BoundedSum, clip, clipped_sum
from participant.privacy.deck import Preparation
from participant.privacy.draws import Draws
from participant.privacy.snapshot import Snapshot
from shared.accounting import Cost, Part
from shared.arrays import Floats
from shared.errors import Declined
from shared.protocol.terms import Terms

Noised = NewType("Noised", Floats)  # has been through the gate, and so may leave the bank
Batch = Callable[[BoundedSum], Noised]
Subtotal = tuple[Floats, int]  # an exact sum over some units, and their number

# Sums saturate here, in grid steps, so that those of a whole consortium add up in 64 bits. Saturating is a
# projection, and so cannot move two neighbouring sums further apart.
MAX_STEPS = 2.0**53


class Gate:
    def __init__(self, snapshot: Snapshot, terms: Terms, allowance: Cost, sharers: int = 1) -> None:
        self._snapshot = snapshot
        self._terms = terms
        self._allowance = allowance
        self._sharers = sharers  # only for `sum`: training uses its noised values outside any secure sum
        self._spent = Cost()
        self._random = np.random.Generator(ChaCha(key=secrets.randbits(256), rounds=20))
        # For the task's code, which sees noised values alone, to keep some until the run's next task or a restart.
        self.carried = dict(snapshot.carried)

    def keep(self) -> None:
        """Call once the ledger has charged the task: nothing from an unpaid attempt may reach a later release."""
        self._snapshot.carried = self.carried

    def sum(self, query: BoundedSum, part: Part, mu2: float) -> Noised:
        """The query over one part of the records. With the institution as the unit, its mean over that part."""
        self._pay(part, mu2)
        return self._release(query, self._snapshot.over(part, self._summing(query)), mu2, self._sharers)

    def epoch(self, preparation: Preparation, number: int, batches: int, mu2: float) -> Iterator[Batch]:
        """Deal the training units into batches, each of which answers one query.

        A unit is in exactly one batch, by a draw of its own, so the whole epoch costs what one release does.
        """
        self._pay("training", mu2)
        if self._is_one_unit:
            raise Declined("batches of an institution are not separate units; ask for one clipped update")

        def answer(unserved: list[list[Block]], query: BoundedSum) -> Noised:
            batch = unserved.pop()  # a second query would not be paid for
            return self._release(query, [self._summing(query)(batch)], mu2)

        return (partial(answer, [batch]) for batch in self._snapshot.deck(preparation).deal(number, batches))

    def update(self, train: Callable[[list[Block], Draws], Floats], bound: float, length: int, mu2: float) -> Noised:
        """Train freely on the training rows, then clip the result as one vector.

        One record can change such a result completely, so this is only for the institution unit and for privacy off.
        """
        self._pay("training", mu2)
        if self._terms.options.privacy and not self._is_one_unit:
            raise Declined("free local training gives no guarantee for a row or a customer")
        with np.errstate(all="ignore"):
            update = train(self._snapshot.blocks("training"), self._snapshot.draws)
        if not self._terms.options.privacy:
            return Noised(clip(update, math.inf))
        return self._add_noise(clip(update, bound), bound, length, mu2)

    @property
    def _is_one_unit(self) -> bool:
        return self._terms.options.privacy and self._terms.options.privacy_unit == "institution"

    def _pay(self, part: Part, mu2: float) -> None:
        self._spent += self._terms.cost(part, mu2)
        allowed = self._allowance * (1 + 1e-12)  # the same amounts, added in another order
        if self._spent.training > allowed.training or self._spent.holdout > allowed.holdout:
            raise Declined("the task would spend more than it declared")

    def _summing(self, query: BoundedSum) -> Callable[[list[Block]], Subtotal]:
        """It holds nothing of the gate, so it may run on another of the bank's machines."""
        return partial(_subtotal, query if self._terms.options.privacy else replace(query, bound=math.inf))

    def _release(self, query: BoundedSum, subtotals: list[Subtotal], mu2: float, sharers: int = 1) -> Noised:
        exact = sum((total for total, _ in subtotals), np.zeros(query.length))
        if self._is_one_unit:
            exact = clip(exact / max(sum(units for _, units in subtotals), 1), query.bound)
        return self._add_noise(exact, query.bound, query.length, mu2, sharers)

    def _add_noise(self, exact: Floats, bound: float, length: int, mu2: float, sharers: int = 1) -> Noised:
        mechanism = self._terms.mechanism(bound, length, mu2, sharers)
        steps = np.clip(np.rint(exact / mechanism.grid), -MAX_STEPS, MAX_STEPS).astype(np.int64)
        noise = np.rint(self._random.normal(0.0, mechanism.sigma / mechanism.grid, length)).astype(np.int64)
        if mechanism.sigma:  # where σ is very many steps, a float64 normal favours some of them; this evens them out
            noise += self._random.integers(-1024, 1025, length)
        return Noised((steps + noise) * mechanism.grid)


def _subtotal(query: BoundedSum, blocks: list[Block]) -> Subtotal:
    return clipped_sum(query, blocks), sum(len(block.digests) for block in blocks)
