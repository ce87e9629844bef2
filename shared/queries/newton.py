"""The first and second derivatives of a linear model's log-likelihood.

Both are in the coordinates u = `scales` × (1, terms). Scaling a term down gives up precision on it, and leaves more of
the clip to the others.
"""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats
from shared.models.encoder import MAX_TERMS
from shared.models.linear import LinearModel
from shared.queries.query import Clip, Query
from shared.schema import Column


class Derivative(Query):
    model: LinearModel
    scales: tuple[Annotated[float, Field(ge=1e-6, le=1e6)], ...] = Field(max_length=MAX_TERMS + 1)
    clip: Clip
    fraud_rate: float | None = Field(None, gt=0, lt=1, description="The consortium's; a bank allows for its own")

    @model_validator(mode="after")
    def _check_scales(self) -> Self:
        if len(self.scales) != self.model.encoder.width + 1:
            raise ValueError(
                f"there are {len(self.scales)} scales for the intercept and {len(self.model.weights)} terms"
            )
        return self

    @property
    def bound(self) -> float:
        return self.clip

    def reads(self) -> tuple[Column, ...]:
        return self.model.inputs


class Gradient(Derivative):
    """A row adds (label − p)·u. A customer's rows are added up first, and the gate clips that sum by its true norm.

    Before the clip, the part along `axis` is multiplied by `squeeze`. High-scoring rows all point that way, and would
    otherwise spend the clip on what the model already knows.
    """

    kind: Literal["gradient"] = "gradient"
    squeeze: float = Field(1.0, ge=0.1, le=1)  # any less, and a row's norm would be lost to cancellation

    @property
    def axis(self) -> Floats:
        """The unit vector along which the score rises, leaving the intercept out; zeros if there is none."""
        rising = np.array([0.0, *self.model.weights]) / self.scales
        length = float(np.linalg.norm(rising))
        return rising / length if length > 1e-100 else np.zeros(len(rising))

    @property
    def length(self) -> int:
        return len(self.scales)

    def stretched(self, vectors: Floats, factor: float) -> Floats:
        """A vector, or a matrix's columns, with the part along `axis` multiplied by `factor`."""
        axis = self.axis
        return np.asarray(vectors + np.multiply.outer((factor - 1) * axis, axis @ vectors))


class Curvature(Derivative):
    """A row adds p(1 − p)·uuᵀ, packed so that its norm is the matrix's Frobenius norm, p(1 − p)·‖u‖².

    Rows whose log-odds are beyond ±`sure` add little each, and are most of the work. For every further ln 2, only half
    of them count, each twice as much. The row's own keyed digest picks them, and the clip comes afterwards. A
    customer's rows all count.
    """

    kind: Literal["curvature"] = "curvature"
    sure: float | None = Field(None, ge=0, le=100)

    @property
    def length(self) -> int:
        return math.comb(len(self.scales) + 1, 2)

    def pack(self, matrix: Floats) -> Floats:
        rows, columns = np.triu_indices(len(self.scales))
        return np.asarray(matrix[rows, columns] * np.where(rows == columns, 1.0, math.sqrt(2)))

    def unpack(self, packed: Floats) -> Floats:
        rows, columns = np.triu_indices(len(self.scales))
        matrix = np.empty((len(self.scales), len(self.scales)))
        matrix[rows, columns] = matrix[columns, rows] = packed / np.where(rows == columns, 1.0, math.sqrt(2))
        return matrix
