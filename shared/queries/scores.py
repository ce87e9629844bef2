"""How a model's scores are spread over clean and fraudulent rows. Every released metric comes from this."""

import math
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats
from shared.message import Weight
from shared.models.registry import AnyModel
from shared.queries.query import Query
from shared.schema import Column

MAX_BINS = 2048


class ScoreHistogram(Query):
    """Rows by class and bin, highest scores first. A row adds a vector of norm at most 1; a customer, 1 in all.

    Metrics need running totals, over which the noise of plain bins would pile up. So a row is spread over its own
    bin and all below: by the square root of the running-total matrix, which keeps that noise nearly flat, or, where
    there is no noise, evenly.
    """

    kind: Literal["scores"] = "scores"
    model: AnyModel
    edges: tuple[Weight, ...] = Field(min_length=1, max_length=MAX_BINS - 1, description="Log-odds, ascending")
    spread: Literal["root", "even"] = "root"

    @model_validator(mode="after")
    def _check_edges(self) -> Self:
        if not (np.diff(self.edges) > 0).all():
            raise ValueError("the edges of a score histogram must rise")
        return self

    @property
    def bins(self) -> int:
        return len(self.edges) + 1

    @property
    def length(self) -> int:
        return 2 * self.bins

    @property
    def bound(self) -> float:
        return 1.0

    def reads(self) -> tuple[Column, ...]:
        return self.model.inputs

    def encode(self, counts: Floats) -> Floats:
        """From (clean, fraud) × bins to the vector that is released."""
        if self.spread == "even":
            return np.cumsum(counts, axis=1).ravel() / math.sqrt(self.bins)
        root = _root(self.bins)
        return np.ravel(counts @ root / float(np.linalg.norm(root[0])))

    def running_totals(self, released: Floats) -> Floats:
        """From released vectors to … × (clean, fraud) × bins: the rows in each bin or a higher one."""
        by_class = released.reshape(*released.shape[:-1], 2, self.bins)
        if self.spread == "even":
            return by_class * math.sqrt(self.bins)
        root = _root(self.bins)
        return np.asarray(by_class @ root * float(np.linalg.norm(root[0])))

    def noise_gains(self) -> Floats:
        """Each running total's noise, where every released number has a noise of 1."""
        if self.spread == "even":
            return np.full(self.bins, math.sqrt(self.bins))
        squares = np.cumsum(_root(self.bins)[0] ** 2)
        return np.asarray(np.sqrt(squares * squares[-1]))


@lru_cache(maxsize=2)
def _root(bins: int) -> Floats:
    """The upper-triangular matrix whose square is all ones: its diagonals are the series of (1 − x)^(−1/2)."""
    series = np.cumprod(np.append(1.0, 1 - 0.5 / np.arange(1, bins)))
    places = np.arange(bins)
    root: Floats = np.triu(series[np.abs(places - places[:, None])])
    return root
