"""Random draws that belong to the unit: a keyed hash of (secret, purpose, epoch, unit).

A stream indexed by row position would let one unit's presence shift every later unit's draw, and the sensitivity
would be that of all of them. AES is the keyed hash because it runs over a whole array in one call.
"""

import hashlib
import hmac
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from shared.arrays import Floats, pieces

Digests = NDArray[np.uint64]  # units × 2: 128 bits that name each unit


@dataclass(frozen=True)
class Draws:
    secret: bytes = field(repr=False)

    def key(self, purpose: str) -> bytes:
        return hmac.digest(self.secret, purpose.encode(), "sha256")

    def uniform(self, purpose: str, epoch: int, digests: Digests) -> Floats:
        """One number in [0, 1) for each unit."""
        return (self.mix(f"{purpose}/{epoch}", digests)[:, 0] >> np.uint64(11)) * 2.0**-53

    def mix(self, purpose: str, digests: Digests) -> Digests:
        return self._permutation(purpose)(digests)

    def digest_rows(self, values: Floats) -> Digests:
        """Name each row by its features: a CBC-MAC, two columns at a time."""
        digests, permute = np.empty((len(values), 2), dtype=np.uint64), self._permutation("row")
        for rows in pieces(len(values), values.shape[1], cells=2**18):
            # Zero has two bit patterns and a blank has many. Which one a reader made may depend on other rows.
            columns = values[rows].T + 0.0
            if (blank := np.isnan(columns)).any():
                columns[blank] = np.nan
            state = np.zeros_like(digests[rows])
            for first in range(0, len(columns), 2):
                for half, column in zip(state.T, columns[first : first + 2].view(np.uint64), strict=False):
                    half ^= column
                state = permute(state)
            digests[rows] = state
        return digests

    def _permutation(self, purpose: str) -> Callable[[Digests], Digests]:
        # ECB is meant: each 16-byte block goes through the same keyed permutation, apart from all others.
        cipher = Cipher(algorithms.AES(self.key(purpose)), modes.ECB()).encryptor()

        def permute(digests: Digests) -> Digests:
            mixed = np.empty((len(digests) + 1, 2), dtype=np.uint64)  # the cipher wants a block to spare
            cipher.update_into(digests.ravel().view(np.uint8).data, mixed.ravel().view(np.uint8).data)
            return mixed[:-1]

        return permute


def digest_names(names: Iterable[str]) -> Digests:
    joined = b"".join(hashlib.blake2b(name.encode(), digest_size=16).digest() for name in names)
    return np.frombuffer(joined, dtype=np.uint64).reshape(-1, 2)
