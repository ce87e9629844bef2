"""A bank's records as one run sees them: grouped into units, and split into training and holdout by its secret."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from participant.privacy.block import Block
from participant.privacy.draws import Digests, Draws, digest_names
from shared.accounting import HOLDOUT_SHARE, Part
from shared.arrays import Flags, Floats, Integers

BLOCK_ROWS = 8192


@dataclass(frozen=True, repr=False)
class Records:
    values: Floats  # rows × the run's columns
    labels: Flags
    customers: Integers | None = None  # each row's place in `customer_names`
    customer_names: Sequence[str] = ()


class Snapshot:
    def __init__(self, records: Records, secret: bytes) -> None:
        self.draws = Draws(secret)
        row_digests = np.concatenate(
            [
                self.draws.digest_rows(records.values[start : start + BLOCK_ROWS])
                for start in range(0, max(len(records.labels), 1), BLOCK_ROWS)
            ]
        )
        digests = row_digests if records.customers is None else digest_names(records.customer_names)
        self.fingerprint = self._fingerprint(records, row_digests, digests)
        held_out = self.draws.uniform("holdout", 0, digests) < HOLDOUT_SHARE
        self._training = list(_cut(records, digests, ~held_out))
        self._holdout = list(_cut(records, digests, held_out))

    def blocks(self, part: Part) -> list[Block]:
        return (self._training if part != "holdout" else []) + (self._holdout if part != "training" else [])

    def batches(self, epoch: int, count: int) -> Iterator[list[Block]]:
        """The training units, each in one of `count` batches. A batch may be empty, and is never drawn again."""
        dealt = [
            (self.draws.uniform("batch", epoch, block.digests) * count).astype(np.intp) for block in self._training
        ]
        for batch in range(count):
            yield [block.only(draws == batch) for block, draws in zip(self._training, dealt, strict=True)]

    def _fingerprint(self, records: Records, row_digests: Digests, digests: Digests) -> str:
        """Changes with any value, label or customer, and not with the order of rows. It stays in the ledger."""
        marked = row_digests ^ records.labels.astype(np.uint64)[:, None]
        if records.customers is not None:
            marked ^= digests[records.customers]
        return hashlib.sha256(self.draws.mix("fingerprint", marked).sum(axis=0).tobytes()).hexdigest()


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
