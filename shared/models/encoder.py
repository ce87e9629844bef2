"""From a matrix of raw values to the finite design matrix that linear models and networks read."""

from collections import defaultdict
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

    def pieces(self, rows: int) -> list[slice]:
        """Long runs of rows gain more than a wide design loses by leaving the nearest cache."""
        return pieces(rows, min(self.width, 128), cells=2**18)

    @unbuffered()
    def design(self, values: Floats, out: Floats | None = None) -> Floats:
        """Rows × terms, in Fortran order. Each row depends on the same row of `values` alone."""
        by_term = np.empty((self.width, len(values))) if out is None else out.T
        for rows in self.pieces(len(values)):
            stacked, shrink = self._stacked(values[rows])
            for stack, terms in stacked:
                by_term[stack.places, rows] = terms if shrink is None else np.multiply(terms, shrink, out=terms)
        return by_term.T

    @unbuffered()
    def weighed(self, values: Floats, weights: Floats) -> Floats:
        """Inputs × rows: the weighted sum of each input's terms. It is quickest on one of `pieces` at a time."""
        effects = np.zeros(values.shape[::-1])
        stacked, shrink = self._stacked(values)
        for stack, terms in stacked:
            terms *= weights[stack.places, None]
            effects[stack.inputs] += added_in_order(terms)
        if shrink is not None:
            effects *= shrink
        return effects

    def _stacked(self, values: Floats) -> tuple[list[tuple[_Stack, Floats]], Floats | None]:
        """Each stack's terms, and the factor by which `reach` shrinks each row."""
        columns, has_blanks = values.T, bool(np.isnan(values).any())
        stacked = [(stack, stack.term.values(columns[stack.inputs], has_blanks)) for stack in self._stacks]
        if self.reach is None:
            return stacked, None
        squares = sum(added_in_order(np.square(terms).reshape(-1, len(values))) for _, terms in stacked)
        return stacked, np.asarray(1 / np.sqrt(1 + squares / self.reach**2))

    @cached_property
    def _stacks(self) -> list[_Stack]:
        families, alike = defaultdict(list), defaultdict(list)
        for place, term in enumerate(self.terms):
            families[term.input, term.kind].append(place)
        for (_, kind), places in sorted(families.items()):
            alike[kind, len(places)].append(places)
        return [_Stack(self.terms, np.array(places).T) for places in alike.values()]


class _Stack:
    """The terms of one kind, of the inputs that have equally many: a single term whose settings are arrays.

    numpy then works them out at once, as terms of an input × inputs × rows.
    """

    def __init__(self, terms: Sequence[Term], places: Integers) -> None:
        kind = type(terms[int(places[0, 0])])
        settings: dict[str, Any] = {
            name: np.array([getattr(terms[place], name) for place in map(int, places.flat)]).reshape(*places.shape, 1)
            for name in kind.model_fields
        }
        inputs = settings["input"][0, :, 0]
        is_range = inputs[-1] - inputs[0] + 1 == len(inputs)  # which needs no copy
        self.inputs: slice | Integers = slice(inputs[0], inputs[-1] + 1) if is_range else inputs
        self.places, self.term = places, kind.model_construct(None, **settings)
