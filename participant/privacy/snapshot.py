"""A bank's records as one run sees them: grouped into units, and split into training and holdout by its secret."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from participant.privacy.block import Block
from participant.privacy.deck import Dealer, Deck, Piles, Preparation
from participant.privacy.draws import Digests, Draws, digest_names
from shared.accounting import HOLDOUT_SHARE, Part
from shared.arrays import Flags, Floats, Integers

Load = Callable[[], list[Block]]  # reads as many units as fit in memory

BLOCK_ROWS = 8192


@dataclass(frozen=True, repr=False)
class Records:
    values: Floats  # rows × the run's columns
    labels: Flags
    customers: Integers | None = None  # each row's place in `customer_names`
    customer_names: Sequence[str] = ()
    piles: Piles | None = None  # by unit; without them, the run draws its own


class Snapshot:
    _deck: Deck | None = None

    def __init__(self, records: Records, secret: bytes) -> None:
        units = Units(records, Draws(secret))
        self._start(units.draws, units.checksum())
        self.held_out, self._piles = units.held_out_rows, units.training_piles
        self._training, self._holdout = list(units.blocks("training")), list(units.blocks("holdout"))

    @property
    def fingerprint(self) -> str:
        """Changes with any value, label or customer, and not with the order of rows. It stays in the ledger."""
        return hashlib.sha256(self._checksum.tobytes()).hexdigest()

    def over[T](self, part: Part, work: Callable[[Iterable[Block]], T]) -> Iterable[T]:
        """The result of `work` on each of some series of blocks, which together are the whole part."""
        return [work(self.blocks(part))]

    def blocks(self, part: Part) -> list[Block]:
        return (self._training if part != "holdout" else []) + (self._holdout if part != "training" else [])

    def training_loads(self) -> list[Load]:
        return [lambda: self._training]

    def deck(self, preparation: Preparation) -> Dealer:
        """The training units, ready for batches. Kept, since every round of a run asks for the same."""
        if self._deck is None or self._deck.key != preparation.key:
            self._deck = Deck(self._training, self._piles, self.draws, preparation)
        return self._deck

    def _start(self, draws: Draws, checksum: Digests) -> None:
        self.draws, self._checksum = draws, checksum
        self.carried: dict[str, Floats] = {}


class Units:
    """Some whole units, each with its digest and its part. These do not depend on which others are with it."""

    def __init__(self, records: Records, draws: Draws) -> None:
        # In any other order, `take` would copy all the values for every block.
        self._records, self.draws = replace(records, values=np.asfortranarray(records.values)), draws
        is_by_row = records.customers is None
        self._digests = draws.digest_rows(records.values) if is_by_row else digest_names(records.customer_names)
        self._held_out = draws.uniform("holdout", 0, self._digests) < HOLDOUT_SHARE

    @property
    def held_out_rows(self) -> Flags:
        return self._held_out if self._records.customers is None else self._held_out[self._records.customers]

    @property
    def training_piles(self) -> Piles:
        piles = self._records.piles
        return (self._digests[:, 0].astype(np.uint8) if piles is None else piles)[~self._held_out]

    def checksum(self) -> Digests:
        """A sum over rows, so that those of a bank's partitions add up to the bank's."""
        values, customers = self._records.values, self._records.customers
        marked = self._digests if customers is None else self.draws.digest_rows(values) ^ self._digests[customers]
        marked = marked ^ self._records.labels.astype(np.uint64)[:, None]
        return np.asarray(self.draws.mix("fingerprint", marked).sum(axis=0))

    def blocks(self, part: Part) -> Iterator[Block]:
        """Of about BLOCK_ROWS rows each; there is at least one."""
        records, customers = self._records, self._records.customers
        rows = np.flatnonzero((self.held_out_rows == (part == "holdout")) | (part == "all"))
        if customers is None:
            cuts = np.arange(BLOCK_ROWS, len(rows), BLOCK_ROWS)
        else:
            rows = rows[np.argsort(customers[rows], kind="stable")]
            owners = customers[rows]
            cuts = np.unique(np.searchsorted(owners, owners[BLOCK_ROWS::BLOCK_ROWS]))
        for piece in np.split(rows, cuts):
            values = np.take(records.values.T, piece, axis=1).T
            labels = records.labels[piece].astype(np.float64)
            if customers is None:
                yield Block(values, labels, self._digests.take(piece, axis=0))
            else:
                present, units = np.unique(customers[piece], return_inverse=True)
                yield Block(values, labels, self._digests[present], units)
