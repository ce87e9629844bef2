"""A bank's records as one run sees them: grouped into units, and split into training and holdout by its secret."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from participant.privacy.block import Block
from participant.privacy.deck import Deck, Preparation
from participant.privacy.draws import Digests, Draws, digest_names
from shared.accounting import HOLDOUT_SHARE, Part
from shared.arrays import Flags, Floats, Integers

T = TypeVar("T")

BLOCK_ROWS = 8192


@dataclass(frozen=True, repr=False)
class Records:
    values: Floats  # rows × the run's columns
    labels: Flags
    customers: Integers | None = None  # each row's place in `customer_names`
    customer_names: Sequence[str] = ()


class Snapshot:
    _deck: Deck | None = None

    def __init__(self, records: Records, secret: bytes) -> None:
        records = replace(records, values=np.asfortranarray(records.values))  # or `take` copies it for every block
        draws = Draws(secret)
        starts = range(0, max(len(records.labels), 1), BLOCK_ROWS)
        row_digests = np.concatenate([draws.digest_rows(records.values[at : at + BLOCK_ROWS]) for at in starts])
        digests = row_digests if records.customers is None else digest_names(records.customer_names)
        self._start(draws, _checksum(records, row_digests, digests, draws))
        held_out = draws.uniform("holdout", 0, digests) < HOLDOUT_SHARE
        self.held_out: Flags = held_out if records.customers is None else held_out[records.customers]  # by row
        self._training = list(_cut(records, digests, ~held_out))
        self._holdout = list(_cut(records, digests, held_out))

    @property
    def fingerprint(self) -> str:
        """Changes with any value, label or customer, and not with the order of rows. It stays in the ledger."""
        return hashlib.sha256(self.checksum.tobytes()).hexdigest()

    def over(self, part: Part, work: Callable[[list[Block]], T]) -> list[T]:
        """The result of `work` on each of some lists of blocks, which together are the whole part."""
        return [work(self.blocks(part))]

    def blocks(self, part: Part) -> list[Block]:
        return (self._training if part != "holdout" else []) + (self._holdout if part != "training" else [])

    def deck(self, preparation: Preparation) -> Deck:
        """The training units, ready for batches. Kept, since every round of a run asks for the same."""
        if self._deck is None or self._deck.key != preparation.key:
            self._deck = Deck(self.blocks("training"), self.draws, preparation)
        return self._deck

    def _start(self, draws: Draws, checksum: Digests) -> None:
        self.draws, self.checksum = draws, checksum
        self.carried: dict[str, Floats] = {}


def _checksum(records: Records, row_digests: Digests, digests: Digests, draws: Draws) -> Digests:
    """A sum over rows, so that those of a bank's partitions add up to the bank's."""
    marked = row_digests ^ records.labels.astype(np.uint64)[:, None]
    if records.customers is not None:
        marked ^= digests[records.customers]
    return np.asarray(draws.mix("fingerprint", marked).sum(axis=0))


def _cut(records: Records, digests: Digests, chosen: Flags) -> Iterator[Block]:
    """The chosen units, in blocks of about BLOCK_ROWS rows."""
    customers = records.customers
    if customers is None:
        rows = np.flatnonzero(chosen)
        cuts = np.arange(BLOCK_ROWS, len(rows), BLOCK_ROWS)
    else:
        rows = np.flatnonzero(chosen[customers])
        rows = rows[np.argsort(customers[rows], kind="stable")]
        owners = customers[rows]
        cuts = np.unique(np.searchsorted(owners, owners[BLOCK_ROWS::BLOCK_ROWS]))
    for piece in np.split(rows, cuts):
        values = np.take(records.values.T, piece, axis=1).T
        labels = records.labels[piece].astype(np.float64)
        if customers is None:
            yield Block(values, labels, digests[piece])
        else:
            present, units = np.unique(customers[piece], return_inverse=True)
            yield Block(values, labels, digests[present], units)
