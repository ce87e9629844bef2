"""Sums of a tree model's errors, from which the next trees are made.

With p the model's probability, a row's residual is label − p and its variance is p(1 − p). *Probes* are trees that
sort the rows, and whose values say how much of the clip each leaf gets. A customer is bounded by the sum of their
rows' norms.
"""

import hashlib
import math
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats
from shared.message import Message
from shared.models.forest import Forest
from shared.models.tree import Tree
from shared.models.trees import TreeModel, check_inputs
from shared.queries.histogram import Cells, Histogram
from shared.queries.query import Clip, Query
from shared.schema import Column

MAX_PROBES = 1024


class Residuals(Query):
    # A residual is near ±1 only where the variance is near 0. So at up to this weight the variance rides along in the
    # same clip almost free: residual² + (weight × variance)² is never above 1.
    variance_weight: ClassVar[float] = 2.0

    model: TreeModel
    probes: tuple[Tree, ...] = Field(min_length=1, max_length=MAX_PROBES)
    fraud_rate: float | None = Field(None, gt=0, lt=1, description="The consortium's; a bank allows for its own")

    @model_validator(mode="after")
    def _check_probes(self) -> Self:
        check_inputs(self.probes, len(self.model.inputs))
        return self

    def reads(self) -> tuple[Column, ...]:
        return self.model.inputs

    @cached_property
    def forest(self) -> Forest:
        return Forest(self.probes, self.model.inputs)

    @cached_property
    def tree_keys(self) -> list[bytes]:
        """A name for the first n trees, for n from 0. A bank keeps its rows' margins under it for the next round."""
        trees = (tree.model_dump_json().encode() for tree in self.model.trees)
        return list(accumulate(trees, lambda key, tree: hashlib.sha256(key + tree).digest(), initial=b""))

    def _pieces(self, released: Floats, sizes: list[int]) -> list[Floats]:
        unweighted = released.reshape(2, -1) / [[1.0], [self.variance_weight]]
        return np.split(unweighted, list(accumulate(sizes))[:-1], axis=1)


class TreeSlopes(Residuals):
    """A row adds its residual times each probe's value for it: how much the model would gain along that probe."""

    kind: Literal["tree-slopes"] = "tree-slopes"
    clip: Clip

    @property
    def length(self) -> int:
        return len(self.probes)

    @property
    def bound(self) -> float:
        return self.clip


class LeafSums(Residuals):
    """In each probe, a row adds (residual, weighted variance) times its leaf's value to that leaf."""

    kind: Literal["leaf-sums"] = "leaf-sums"
    clip: Clip

    @property
    def length(self) -> int:
        return 2 * sum(len(probe.values) for probe in self.probes)

    @property
    def bound(self) -> float:
        return self.clip

    def split(self, released: Floats) -> list[Floats]:
        """For each probe, (residuals, variances) × leaves."""
        return self._pieces(released, [len(probe.values) for probe in self.probes])


class Cuts(Message):
    cells: tuple[Cells, ...] = Field(min_length=1, max_length=64)


class SplitHistograms(Residuals):
    """Each probe has its own `cuts`. For each of their inputs, a row adds (residual, weighted variance), whose norm
    is at most 1, to one cell of its leaf. The probes' values are not used.
    """

    # Variances never cancel, so at full weight a bank with much fraud would stand out to a robust rule in every round.
    variance_weight: ClassVar[float] = 0.3

    kind: Literal["split-histograms"] = "split-histograms"
    cuts: tuple[Cuts, ...] = Field(max_length=16)

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        if len(self.cuts) != len(self.probes):
            raise ValueError(f"there are {len(self.cuts)} sets of cuts for {len(self.probes)} probes")
        for cuts in self.cuts:
            Histogram(inputs=self.model.inputs, cells=cuts.cells)
        return self

    @property
    def length(self) -> int:
        return 2 * sum(leaves * cells for shapes in self._shapes for leaves, cells in shapes)

    @property
    def bound(self) -> float:
        return math.sqrt(sum(len(cuts.cells) for cuts in self.cuts))

    def split(self, released: Floats) -> list[list[Floats]]:
        """For each probe and each of its inputs, (residuals, variances) × leaves × cells."""
        pieces = iter(self._pieces(released, [math.prod(shape) for shapes in self._shapes for shape in shapes]))
        return [[next(pieces).reshape(2, *shape) for shape in shapes] for shapes in self._shapes]

    @cached_property
    def _shapes(self) -> list[list[tuple[int, int]]]:
        return [
            [(len(probe.values), cells.count(self.model.inputs[cells.input])) for cells in cuts.cells]
            for probe, cuts in zip(self.probes, self.cuts, strict=True)
        ]
