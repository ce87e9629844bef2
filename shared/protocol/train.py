"""*Train* work: a few local epochs from the given parameters, answered with the change in them."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.accounting import PART_SHARES, Cost
from shared.arrays import Floats
from shared.message import Message, Vector
from shared.models.encoder import Encoder
from shared.models.flat import MAX_WEIGHT, Hidden, Network
from shared.options.training import MAX_EPOCHS, LearningRate, Penalty, SmoteOptions
from shared.protocol.terms import Terms
from shared.protocol.work import Estimate, Mu2, Reading, Work
from shared.queries.counts import ReleasedCounts
from shared.schema import Column, Inputs
from shared.sparse import TopK

MAX_BATCHES = 4096
MAX_POOL = 64

# The bit that says whether an institution's update was within the clip, as a share of that clip. It adds 2% of noise.
BIT_SCALE = 0.2

ClassWeight = Annotated[float, Field(ge=1e-7, le=1e7)]


class Rebalance(Message):
    options: SmoteOptions
    pool: Vector | None = Field(None, description="Made-up frauds as rows of terms, drawn from released statistics")


class Train(Work):
    """Every bank takes the same steps, so that updates are alike and their weighted mean favours no bank twice.

    The update leaves out the L1 penalty, which the coordinator applies to the mean: a mean of sparse models is dense.
    A release is a sum, like any other: the update times the bank's released size.
    """

    kind: Literal["train"] = "train"
    inputs: Inputs
    encoder: Encoder
    hidden: Hidden | None = None
    parameters: Vector

    first_epoch: int = Field(ge=0, lt=2**31, description="Numbers the epochs of a run, so that each has new batches")
    epochs: int = Field(ge=1, le=MAX_EPOCHS)
    batches: int = Field(ge=1, le=MAX_BATCHES, description="In each epoch")
    batch_rows: int | None = Field(None, ge=1, le=10**9, description="In place of `batches`, where sizes are secret")
    learning_rate: LearningRate
    stride: float = Field(gt=0, le=1e6, description="The longest that one step may be")
    l1: Penalty = 0.0
    l2: Penalty = 0.0
    class_weights: tuple[ClassWeight, ClassWeight] = Field((1.0, 1.0), description="Of a clean row and of a fraud")
    smote: Rebalance | None = None
    common_gradient: Vector | None = Field(None, description="Last round's mean gradient, to steer local steps by")

    clip: float = Field(ge=1e-6, le=1e11, description="Of a unit's gradient, or of an institution's update")
    asks_within_clip: bool = False
    mu2: Mu2
    top_k: int | None = Field(None, ge=1, description="How many of the update's values to send")

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        self.encoder.check_inputs(len(self.inputs))
        pool = None if self.smote is None else self.smote.pool
        for vector in (self.parameters, self.common_gradient):
            if vector is not None:
                self.network.check(len(vector))
        if pool is not None and len(pool) not in self.encoder.width * np.arange(1, MAX_POOL + 1):
            raise ValueError(f"the pool must have 1 to {MAX_POOL} rows of {self.encoder.width} terms")
        for vector in (self.parameters, self.common_gradient, pool):
            if vector is not None and not (np.abs(vector) <= MAX_WEIGHT).all():
                raise ValueError(f"parameters, gradients and pools must be finite and within ±{MAX_WEIGHT:g}")
        if self.top_k and self.top_k > self.network.size:
            raise ValueError(f"top_k is {self.top_k}, and the model has only {self.network.size} parameters")
        if self.batch_rows and self.common_gradient is not None:
            raise ValueError("banks that take different numbers of steps cannot share a gradient")
        return self

    @property
    def network(self) -> Network:
        return Network(self.encoder.width, self.hidden or ())

    @property
    def sparse(self) -> TopK | None:
        return TopK(self.top_k, self.network.size) if self.top_k else None

    @property
    def travel(self) -> float:
        """The sum of all its steps' learning rates."""
        return self.learning_rate * self.epochs * self.batches

    @property
    def update_bound(self) -> float:
        """Of all that an institution releases: its update and, beside it, the bit."""
        return self.clip * math.hypot(1.0, BIT_SCALE * self.asks_within_clip)

    def synthetic_share(self, counts: ReleasedCounts) -> float:
        """A bank's synthetic rows for each real one. It follows from released counts, so it costs nothing more."""
        if self.smote is None or counts.is_one_unit:
            return 0.0
        return self.smote.options.per_fraud(counts.clean, counts.fraud) * min(max(counts.fraud / counts.size, 0), 1)

    def batch_units(self, counts: ReleasedCounts) -> float:
        """What a private step divides by."""
        return max(counts.size * PART_SHARES["training"] * (1 + self.synthetic_share(counts)) / self.batches, 1.0)

    def cost(self, terms: Terms) -> Cost:
        return terms.cost("training", self.mu2)

    def scaled(self, factor: float) -> Self:
        return self.model_copy(update={"mu2": self.mu2 * factor})

    def reads(self) -> list[tuple[Column, ...]]:
        return [self.inputs]

    def lengths(self) -> dict[str, int]:
        size, sparse = self.network.size, self.sparse
        lengths = {"update": sparse.kept, "places": sparse.place_words} if sparse else {"update": size}
        if self.common_gradient is not None:
            lengths["gradient"] = size
        if self.asks_within_clip:
            lengths["within_clip"] = 1
        return lengths

    def fault(self, sums: Mapping[str, Floats]) -> str | None:
        return self.sparse.fault(sums["places"]) if self.sparse else None

    def read(self, sums: Mapping[str, Floats], counts: ReleasedCounts, terms: Terms) -> Reading:
        update = self.sparse.join(sums["update"], sums["places"]) if self.sparse else sums["update"]
        noise = self._noise(counts, terms)
        estimates = {"update": Estimate(update / counts.size, noise)}
        if self.common_gradient is not None:
            estimates["gradient"] = Estimate(sums["gradient"] / counts.size, noise / self.travel)
        if self.asks_within_clip:
            estimates["within_clip"] = Estimate(sums["within_clip"] / counts.size, noise / (self.clip * BIT_SCALE))
        extra = self.smote.options.weight * self.synthetic_share(counts) if self.smote else 0.0
        return Reading(counts.size * (1 + extra), estimates)

    def _noise(self, counts: ReleasedCounts, terms: Terms) -> float:
        if counts.is_one_unit:
            return terms.mechanism(self.update_bound, self.network.size + 1, self.mu2).sigma
        sigma = terms.mechanism(self.clip, self.network.size, self.mu2 / self.epochs).sigma
        return self.learning_rate * sigma * math.sqrt(self.epochs * self.batches) / self.batch_units(counts)
