"""How the values of some columns are spread, whatever the label. All bins and scales come from these two queries."""

import math
from itertools import accumulate, pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats
from shared.message import Message
from shared.models.encoder import Encoder
from shared.queries.query import Clip, Query
from shared.schema import MAX_COLUMNS, Column, Inputs

MAX_EDGES = 300


class Cells(Message):
    """A number's cells are up to each edge (inclusive), then beyond the last; a category's are its codes.

    One more cell, the last, holds the blanks.
    """

    input: int = Field(ge=0, lt=MAX_COLUMNS)
    edges: tuple[float, ...] = Field((), max_length=MAX_EDGES)

    def count(self, column: Column) -> int:
        return (len(self.edges) + 1 if column.kind == "number" else column.levels) + 1


class Histogram(Query):
    """A row adds 1 to one cell of each entry in `cells`, so its norm is the root of their number.

    A customer's rows share that same norm, so every unit counts once.
    """

    kind: Literal["histogram"] = "histogram"
    inputs: Inputs
    cells: tuple[Cells, ...] = Field(min_length=1, max_length=MAX_COLUMNS)

    @model_validator(mode="after")
    def _check_cells(self) -> Self:
        for cells in self.cells:
            if cells.input >= len(self.inputs):
                raise ValueError(f"a histogram reads input {cells.input}, but there are {len(self.inputs)} inputs")
            if any(low >= high for low, high in pairwise(cells.edges)):
                raise ValueError(f"the edges for {self.inputs[cells.input].name!r} must rise")
        return self

    @property
    def length(self) -> int:
        return sum(self._counts)

    @property
    def bound(self) -> float:
        return math.sqrt(len(self.cells))

    def reads(self) -> tuple[Column, ...]:
        return self.inputs

    def split(self, released: Floats) -> list[Floats]:
        """One array for each entry in `cells`."""
        return np.split(released, list(accumulate(self._counts))[:-1])

    @property
    def _counts(self) -> list[int]:
        return [cells.count(self.inputs[cells.input]) for cells in self.cells]


class TermMeans(Query):
    """A row adds its terms, and a customer the mean of their rows' terms. The gate clips either to `clip`."""

    kind: Literal["term-means"] = "term-means"
    inputs: Inputs
    encoder: Encoder
    clip: Clip

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        self.encoder.check_inputs(len(self.inputs))
        return self

    @property
    def length(self) -> int:
        return self.encoder.width

    @property
    def bound(self) -> float:
        return self.clip

    def reads(self) -> tuple[Column, ...]:
        return self.inputs
