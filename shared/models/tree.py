"""One decision tree, stored as the splits that grew it."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from shared.message import Message, Weight
from shared.schema import MAX_COLUMNS

MAX_LEAVES = 64

# A threshold that no real value passes, for a split that sets only the blanks apart. It fits in a float32.
BEYOND = 3e38


class Split(NamedTuple):
    """A row passes if its value is above `threshold`, or, for a category, if its code equals `threshold`."""

    leaf: Annotated[int, Field(ge=0, lt=MAX_LEAVES)]
    input: Annotated[int, Field(ge=0, lt=MAX_COLUMNS)]
    threshold: float
    blank_passes: bool = False


@dataclass(frozen=True)
class Branch:
    """A tree in nested form, for exporters. A leaf is its value."""

    split: Split
    failed: Branch | float
    passed: Branch | float


class Tree(Message):
    """All rows start in leaf 0. Split number s, counted from 1, moves the rows of its `leaf` that pass to leaf s."""

    splits: tuple[Split, ...] = Field(max_length=MAX_LEAVES - 1)
    values: tuple[Weight, ...] = Field(max_length=MAX_LEAVES, description="One for each leaf")

    @model_validator(mode="after")
    def _check_leaves(self) -> Self:
        if len(self.values) != len(self.splits) + 1:
            raise ValueError(f"{len(self.splits)} splits make {len(self.splits) + 1} leaves, not {len(self.values)}")
        for made, split in enumerate(self.splits):
            if split.leaf > made:
                raise ValueError(f"split {made + 1} divides leaf {split.leaf}, which does not exist yet")
        return self

    def scaled(self, factor: float) -> Tree:
        return self.model_copy(update={"values": tuple(factor * value for value in self.values)})

    def nested(self) -> Branch | float:
        nodes: list[Branch | float] = list(self.values)
        for split in reversed(self.splits):
            passed = nodes.pop()
            nodes[split.leaf] = Branch(split, nodes[split.leaf], passed)
        return nodes[0]
