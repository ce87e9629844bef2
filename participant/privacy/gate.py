"""The one way out for any number that depends on a bank's records: clip it, pay for it, add noise.

A gate is opened for one task, with the cost that the ledger is about to charge as its allowance. The code that does
the task holds the gate and not the records, so all that it returns is computed from what the gate let through.
"""

import math
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NewType

import numpy as np
from randomgen import ChaCha

from participant.privacy.block import Block
from participant.privacy.clipping import BoundedSum, clip, clipped_sum
from participant.privacy.deck import Preparation
from participant.privacy.draws import Draws
from participant.privacy.snapshot import Load, Snapshot
from shared.accounting import Cost, Part
from shared.arrays import Floats
from shared.errors import Declined
from shared.protocol.terms import Terms

Noised = NewType("Noised", Floats)  # has been through the gate, and so may leave the bank
Batch = Callable[[BoundedSum], Noised]
Subtotal = tuple[list[Floats], int]  # exact sums over some units, and their number

# Sums saturate here, in grid steps, so that those of a whole consortium add up in 64 bits. Saturating is a
# projection, and so cannot move two neighbouring sums further apart.
MAX_STEPS = 2.0**53


class Gate:
    def __init__(self, snapshot: Snapshot, terms: Terms, allowance: Cost, sharers: int = 1) -> None:
        self._snapshot = snapshot
        self._terms = terms
        self._allowance = allowance
        self._sharers = sharers  # only for `sums`: training uses its noised values outside any secure sum
        self._is_one_unit = terms.options.protects_institution
        self._spent = Cost()
        self._random = np.random.Generator(ChaCha(key=secrets.randbits(256), rounds=20))
        # For the task's code, which sees noised values alone, to keep some until the run's next task or a restart.
        self.carried = dict(snapshot.carried)

    def keep(self) -> None:
        """Call once the ledger has charged the task: nothing from an unpaid attempt may reach a later release."""
        self._snapshot.carried = self.carried

    def sums(self, part: Part, asked: Sequence[tuple[BoundedSum, float]]) -> list[Noised]:
        """Queries, each with its μ², in one pass over a part. With the institution as the unit, their means over it."""
        for _, mu2 in asked:
            self._pay(part, mu2)
        subtotals = self._snapshot.over(part, partial(_subtotal, [self._enforced(query) for query, _ in asked]))
        totals, units = reduce(_added, subtotals)
        if self._is_one_unit:
            totals = [clip(total / max(units, 1), query.bound) for total, (query, _) in zip(totals, asked, strict=True)]
        return [
            self._add_noise(total, query.bound, query.length, mu2, self._sharers)
            for total, (query, mu2) in zip(totals, asked, strict=True)
        ]

    def epoch(self, preparation: Preparation, number: int, batches: int, mu2: float) -> Iterator[Batch]:
        """Deal the training units into batches, each of which answers one query.

        A unit is in exactly one batch, by a draw of its own, so the whole epoch costs what one release does.
        """
        self._pay("training", mu2)
        if self._is_one_unit:
            raise Declined("batches of an institution are not separate units; ask for one clipped update")

        def answer(unserved: list[Iterable[Block]], query: BoundedSum) -> Noised:
            batch = unserved.pop()  # a second query would not be paid for
            return self._add_noise(clipped_sum(self._enforced(query), batch), query.bound, query.length, mu2)

        return (partial(answer, [batch]) for batch in self._snapshot.deck(preparation).deal(number, batches))

    def update(self, train: Callable[[list[Load], Draws], Floats], bound: float, length: int, mu2: float) -> Noised:
        """Train freely on the training rows, then clip the result as one vector.

        One record can change such a result completely, so this is only for the institution unit and for privacy off.
        """
        self._pay("training", mu2)
        if self._terms.options.privacy and not self._is_one_unit:
            raise Declined("free local training gives no guarantee for a row or a customer")
        with np.errstate(all="ignore"):
            update = train(self._snapshot.training_loads(), self._snapshot.draws)
        if not self._terms.options.privacy:
            return Noised(clip(update, math.inf))
        return self._add_noise(clip(update, bound), bound, length, mu2)

    def _pay(self, part: Part, mu2: float) -> None:
        self._spent += self._terms.cost(part, mu2)
        allowed = self._allowance * (1 + 1e-12)  # the same amounts, added in another order
        if self._spent.training > allowed.training or self._spent.holdout > allowed.holdout:
            raise Declined("the task would spend more than it declared")

    def _enforced(self, query: BoundedSum) -> BoundedSum:
        return query if self._terms.options.privacy else replace(query, bound=math.inf)

    def _add_noise(self, exact: Floats, bound: float, length: int, mu2: float, sharers: int = 1) -> Noised:
        mechanism = self._terms.mechanism(bound, length, mu2, sharers)
        steps = np.clip(np.rint(exact / mechanism.grid), -MAX_STEPS, MAX_STEPS).astype(np.int64)
        noise = np.rint(self._random.normal(0.0, mechanism.sigma / mechanism.grid, length)).astype(np.int64)
        if mechanism.sigma:  # where σ is very many steps, a float64 normal favours some of them; this evens them out
            noise += self._random.integers(-1024, 1025, length)
        return Noised((steps + noise) * mechanism.grid)


def _subtotal(queries: list[BoundedSum], blocks: Iterable[Block]) -> Subtotal:
    """It holds nothing of the gate, so it may run on another of the bank's machines."""
    nothing: Subtotal = [np.zeros(query.length) for query in queries], 0
    by_block = (([clipped_sum(query, [block]) for query in queries], len(block.digests)) for block in blocks)
    return reduce(_added, by_block, nothing)


def _added(first: Subtotal, second: Subtotal) -> Subtotal:
    with np.errstate(all="ignore"):  # as in `clipped_sum`
        return [one + other for one, other in zip(first[0], second[0], strict=True)], first[1] + second[1]
