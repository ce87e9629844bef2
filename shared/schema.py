"""The public, agreed description of a table: names, types and category lists. Nothing in it is fitted to data."""

import re
import unicodedata
import zlib
from collections import Counter
from functools import cached_property, lru_cache
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.message import Message
from shared.recipe import Recipe

MAX_COLUMNS = 500
MAX_CATEGORIES = 1000
HASH_BUCKETS = 64
# What programs write for "no value". "none" is not among them: it is often a category in earnest.
BLANKS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"})

Text = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]+$")]
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")


def fold(text: str) -> str:
    """The form in which names and categories are compared: case, padding, Unicode form and a ".0" do not count."""
    return _fold(text) if len(text) <= 200 else _fold.__wrapped__(text)


@lru_cache(maxsize=4096)  # the same names come with every batch and request
def _fold(text: str) -> str:
    folded = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    return whole[1] if (whole := _WHOLE.fullmatch(folded)) else folded


def _repeated(texts: list[str]) -> list[str]:
    return [text for text, count in Counter(map(fold, texts)).items() if count > 1]


class Column(Message):
    """One feature. As a number, a blank is NaN, a boolean is 0 or 1, and a category is its `code`."""

    name: Text
    kind: Literal["number", "boolean", "category"] = "number"
    categories: tuple[Text, ...] | None = Field(
        None, max_length=MAX_CATEGORIES, description="The public list; without one, values are hashed into buckets."
    )

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        if self.categories is None:
            return self
        if self.kind != "category":
            raise ValueError(f"column {self.name!r} is a {self.kind}, so it cannot list categories")
        if repeated := _repeated(list(self.categories)):
            raise ValueError(f"column {self.name!r} lists {repeated} more than once")
        return self

    @property
    def levels(self) -> int:
        """How many codes a category or boolean has, blank aside."""
        if self.kind == "boolean":
            return 2
        return HASH_BUCKETS if self.categories is None else len(self.categories) + 1

    def code(self, category: str) -> int:
        """A category's place in the sorted list (one past the end if unlisted), or its hash bucket."""
        if self.categories is None:
            return zlib.crc32(fold(category).encode()) % HASH_BUCKETS
        return self.codes.get(fold(category), len(self.categories))

    def is_blank(self, category: str) -> bool:
        """A listed category is never a blank: "NA" may be Namibia."""
        return (folded := fold(category)) in BLANKS and folded not in self.codes

    @cached_property
    def codes(self) -> dict[str, int]:
        # Sorted, so that the order in which a bank lists its categories does not matter.
        return {category: code for code, category in enumerate(sorted(map(fold, self.categories or ())))}


Inputs = Annotated[tuple[Column, ...], Field(min_length=1, max_length=MAX_COLUMNS)]


class Schema(Message):
    format: Literal[1] = 1
    label: Text
    columns: Inputs
    label_meaning: str | None = Field(None, max_length=1000, description="What the banks agree to label as 1.")
    recipe: Recipe | None = Field(None, description="How the columns are made from a transaction log.")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if repeated := _repeated([self.label, *self.names]):
            raise ValueError(f"the names {repeated} appear more than once among the label and the columns")
        if self.recipe:
            made = self.recipe.features
            for column in self.columns:
                if fold(column.name) in made and column.kind != "number":
                    raise ValueError(f"the recipe makes {column.name!r} as a number, so it cannot be a {column.kind}")
        return self

    @classmethod
    def from_recipe(cls, recipe: Recipe, label: str, label_meaning: str | None = None) -> Self:
        columns = tuple(Column(name=name) for name in recipe.features)
        return cls(label=label, columns=columns, label_meaning=label_meaning, recipe=recipe)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def lacks(self, wanted: Schema) -> list[str]:
        """The names in `wanted` that this schema does not have, or has with another meaning."""
        kinds = {fold(column.name): column.kind for column in self.columns}
        if wanted.recipe and wanted.recipe != self.recipe:
            kinds = {name: kind for name, kind in kinds.items() if name not in wanted.recipe.features}
        same_meaning = wanted.label_meaning is None or fold(wanted.label_meaning) == fold(self.label_meaning or "")
        label = [] if fold(wanted.label) == fold(self.label) and same_meaning else [wanted.label]
        return label + [column.name for column in wanted.columns if kinds.get(fold(column.name)) != column.kind]
