"""Where the frauds lie, and how widely: all that the private form of SMOTE knows about other frauds."""

import math
from typing import Literal, Self

from pydantic import model_validator

from shared.models.encoder import Encoder
from shared.queries.query import Query
from shared.schema import Column, Inputs


class FraudMoments(Query):
    """Over fraud rows: a constant, the terms, and their magnitudes. A unit's three parts are clipped together.

    Clipping shrinks the constant as it does the rest, so dividing by it gives weighted means.
    """

    kind: Literal["fraud-moments"] = "fraud-moments"
    inputs: Inputs
    encoder: Encoder

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        self.encoder.check_inputs(len(self.inputs))
        return self

    @property
    def constant(self) -> float:
        return math.sqrt(self.encoder.width)

    @property
    def length(self) -> int:
        return 1 + 2 * self.encoder.width

    @property
    def bound(self) -> float:
        return math.sqrt(3) * self.constant  # the norm of a row whose terms are all one spread from typical

    def reads(self) -> tuple[Column, ...]:
        return self.inputs
