"""How text becomes a category's code outside Python.

Neither ONNX nor portable SQL can hash text. So an export spells out the values of a column that has no public list,
and gives no score, rather than a wrong one, to a row with a value that it has not seen.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from participant.tables import Source, read_batches
from participant.tables.cells import NO, NO_VALUE, YES, as_text
from participant.tables.table import listed
from shared.errors import SettingsError
from shared.schema import BLANKS, Column, fold

MAX_VALUES = 5000


@dataclass(frozen=True)
class Spellings:
    """Letter case and padding are left to the runtime."""

    by_code: dict[int, list[str]]
    blanks: list[str]
    otherwise: int | None  # the code of any other text; None if it cannot be known


def spell(inputs: Sequence[Column], sample: Source | None) -> dict[int, Spellings]:
    """By input number, for the categories and booleans."""
    categories = [column for column in inputs if column.kind == "category"]
    if sample is None and (hashed := [column.name for column in categories if column.categories is None]):
        raise SettingsError(
            f"The model hashes {listed(hashed, 6)}, which an export cannot do. "
            "Give a table that holds their values with --values FILE."
        )
    seen: dict[str, set[str]] = {column.name: set() for column in categories}
    for batch in read_batches(sample) if sample else ():
        for name, values in seen.items():
            values.update(as_text(batch, batch.column(name)).drop_nulls().unique())
            if len(values) > MAX_VALUES:
                raise SettingsError(
                    f"{name!r} has over {MAX_VALUES:,} values, too many to export. Use `fedvigil score`."
                )
    return {
        index: _category(column, seen[column.name]) if column.kind == "category" else _boolean()
        for index, column in enumerate(inputs)
        if column.kind != "number"
    }


def _boolean() -> Spellings:
    return Spellings({0: _forms(NO), 1: _forms(YES)}, NO_VALUE, None)


def _category(column: Column, seen: set[str]) -> Spellings:
    otherwise = None if column.categories is None else len(column.categories)
    by_code: dict[int, list[str]] = {}
    for text in _forms([*(column.categories or ()), *seen]):
        if not column.is_blank(text) and (code := column.code(text)) != otherwise:
            by_code.setdefault(code, []).append(text)
    return Spellings(by_code, sorted(filter(column.is_blank, BLANKS)), otherwise)


def _forms(texts: Iterable[str]) -> list[str]:
    forms = {form for text in texts for form in (text.strip(), fold(text), unicodedata.normalize("NFD", text.strip()))}
    return sorted(forms | {f"{form}.0" for form in forms if fold(f"{form}.0") == form})
