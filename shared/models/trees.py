"""A sum of decision trees."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats
from shared.message import Weight
from shared.models.forest import Forest
from shared.models.forest_credits import Credits
from shared.models.model import Model
from shared.models.tree import Tree
from shared.schema import MAX_COLUMNS

MAX_TREES = 4000


def check_inputs(trees: Iterable[Tree], count: int) -> None:
    highest = max((split.input for tree in trees for split in tree.splits), default=0)
    if highest >= count:
        raise ValueError(f"a tree splits on input {highest}, but the inputs are numbered 0 to {count - 1}")


class TreeModel(Model):
    """A row's log-odds are `base` plus the value of its leaf in each tree."""

    kind: Literal["trees"] = "trees"
    base: Weight
    trees: tuple[Tree, ...] = Field(max_length=MAX_TREES)
    typical: tuple[float | None, ...] = Field(max_length=MAX_COLUMNS, description="The row that reasons start from")

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if len(self.typical) != len(self.inputs):
            raise ValueError(f"the typical row has {len(self.typical)} values for {len(self.inputs)} inputs")
        check_inputs(self.trees, len(self.inputs))
        return self

    def plus(self, trees: Iterable[Tree], shift: float = 0.0) -> TreeModel:
        return TreeModel(inputs=self.inputs, base=self.base + shift, trees=(*self.trees, *trees), typical=self.typical)

    def rescaled(self, shift: float, stretch: float) -> TreeModel:
        """The model whose log-odds are shift + stretch × this one's."""
        trees = tuple(tree.scaled(stretch) for tree in self.trees)
        return TreeModel(inputs=self.inputs, base=shift + stretch * self.base, trees=trees, typical=self.typical)

    def margins(self, values: Floats) -> Floats:
        return self.base + self._forest.total(values)

    def explained(self, values: Floats) -> tuple[Floats, Floats]:
        totals, effects = self._credits.explained(values)
        return self.base + totals, effects

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.trees, self.inputs)

    @cached_property
    def _credits(self) -> Credits:
        return Credits(self._forest, np.array(self.typical, dtype=np.float64))
