"""Top-k: send only an update's largest values, and their places. It comes after the noise, so it costs no privacy."""

from dataclasses import dataclass

import numpy as np

from shared.arrays import Floats, Integers

EXACT_BITS = 53  # a float64 holds whole numbers of this many bits


@dataclass(frozen=True)
class TopK:
    kept: int
    size: int

    @property
    def place_words(self) -> int:
        """How many numbers the places take, packed several to a number."""
        return -(-self.kept // len(self._shifts))

    @property
    def length(self) -> int:
        return self.kept + self.place_words

    def split(self, vector: Floats) -> tuple[Floats, Floats, Floats]:
        """The largest values, their packed places, and the rest of the vector, which goes into the next update."""
        places = np.sort(np.argsort(-np.abs(vector), kind="stable")[: self.kept])
        rest = vector.copy()
        rest[places] = 0
        padded = np.pad(places, (0, -self.kept % len(self._shifts))).reshape(self.place_words, -1)
        return vector[places], (padded << self._shifts).sum(axis=1).astype(np.float64), rest

    def join(self, values: Floats, packed: Floats) -> Floats:
        vector = np.zeros(self.size)
        vector[self._places(packed)] = values
        return vector

    def fault(self, packed: Floats) -> str | None:
        if ((packed >= 0) & (packed < 2.0**EXACT_BITS) & (packed % 1 == 0)).all():
            places = self._places(packed)
            if (np.diff(places) > 0).all() and places[-1] < self.size:
                return None
        return f"the places of a sparse update must be whole numbers that rise and stay below {self.size}"

    @property
    def _bits(self) -> int:
        return self.size.bit_length()

    @property
    def _shifts(self) -> Integers:
        return np.arange(EXACT_BITS // self._bits) * self._bits

    def _places(self, packed: Floats) -> Integers:
        digits: Integers = (packed.astype(np.int64)[:, None] >> self._shifts) & (2**self._bits - 1)
        return digits.ravel()[: self.kept]
