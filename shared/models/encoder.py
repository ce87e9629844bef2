"""From a matrix of raw values to the finite design matrix that linear models and networks read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from shared.arrays import Floats, Integers, added_in_order, pieces, unbuffered
from shared.message import Message
from shared.models.encoder_terms import AnyTerm, Term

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

    @unbuffered()
    def design(self, values: Floats) -> Floats:
        """Rows × terms, in Fortran order. Each row depends on the same row of `values` alone."""
        by_term = np.empty((self.width, len(values)))
        for rows in pieces(len(values), self.width):
            piece = by_term[:, rows]
            for stack in self._stacks:
                piece[stack.places] = stack.term.values(values[rows].T[stack.inputs])
            if self.reach is not None:
                piece *= 1 / np.sqrt(1 + added_in_order(np.square(piece)) / self.reach**2)
        return by_term.T

    @cached_property
    def _stacks(self) -> "list[_Stack]":
        return [_Stack(self.terms, kind) for kind in dict.fromkeys(map(type, self.terms))]


class _Stack:
    """All the terms of one kind as a single term whose settings are columns, so that numpy works them out at once."""

    def __init__(self, terms: Sequence[Term], kind: type[Term]) -> None:
        self.places = np.flatnonzero([isinstance(term, kind) for term in terms])
        own = [term for term in terms if isinstance(term, kind)]
        settings: dict[str, Any] = {name: np.array([[getattr(it, name)] for it in own]) for name in kind.model_fields}
        self.inputs = settings["input"].ravel()
        self.term = kind.model_construct(None, **settings)
