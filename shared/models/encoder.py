"""From a matrix of raw values to the finite design matrix that linear models and networks read."""

from functools import cached_property

import numpy as np
from pydantic import Field

from shared.arrays import Floats, Integers
from shared.message import Message
from shared.models.encoder_terms import AnyTerm

MAX_TERMS = 990  # the curvature of so many still fits in one release


class Encoder(Message):
    """With a `reach`, each row t of terms is then multiplied by 1/√(1 + ‖t‖²/`reach`²).

    That keeps a row which is odd in every way from outscoring one that is odd in the ways that fraud is.
    """

    terms: tuple[AnyTerm, ...] = Field(min_length=1, max_length=MAX_TERMS)
    reach: float | None = Field(None, ge=1e-3, le=1e6)

    @property
    def width(self) -> int:
        return len(self.terms)

    @property
    def sources(self) -> Integers:
        """Each term's input."""
        return np.array([term.input for term in self.terms], dtype=np.intp)

    @cached_property
    def key(self) -> str:
        """Equal for equal encoders, and quick to compare."""
        return self.model_dump_json()

    def check_inputs(self, count: int) -> None:
        if (highest := int(self.sources.max())) >= count:
            raise ValueError(f"a term reads input {highest}, but the inputs are numbered 0 to {count - 1}")

    def design(self, values: Floats) -> Floats:
        """Rows × terms, in Fortran order. Each row depends on the same row of `values` alone."""
        by_term = np.empty((self.width, len(values)))
        for place, term in enumerate(self.terms):
            by_term[place] = term.values(values[:, term.input])
        if self.reach is not None:
            by_term *= 1 / np.sqrt(1 + sum(map(np.square, by_term)) / self.reach**2)
        return by_term.T
