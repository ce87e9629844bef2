"""A first schema from the banks' tables: names and kinds, and never a value or a range."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl
from pydantic import ValidationError

from participant.tables.cells import NO, YES, as_text, lacks_value
from participant.tables.conforming import require_rows
from participant.tables.numbers import parse
from participant.tables.table import Table, listed
from participant.tables.times import MOMENT
from shared.errors import DataError, explain
from shared.recipe import RECIPE_COLUMN
from shared.schema import BLANKS, Column, Schema, fold

Kind = Literal["number", "boolean", "category"]
SAMPLE_ROWS = 5000
FEW = 20
_FRACTION = "-?[0-9][0-9, ]*[.,][0-9]+"
_INDEX = re.compile(r"unnamed: \d+|_*index(_level_\d+)?_*|level_0|row[ _]?(number|num|no|nr)?|#|序号")
_IDENTIFIER = re.compile(
    r"(?i:(^|[ _.-])(id|uuid|guid|iban)|^(account|acct|card|customer|client|policy)[ _]?(number|num|no|nr)?)$"
    r"|[a-z](Id|ID)$|(编号|账号|卡号)$"
)


@dataclass(frozen=True)
class Draft:
    schema: Schema
    left_out: dict[str, str]  # name and reason


def draft_schema(tables: Sequence[Table], label: str, ignore: Sequence[str] = ()) -> Schema:
    return draft(tables, label, ignore).schema


def draft(
    tables: Sequence[Table],
    label: str,
    ignore: Sequence[str] = (),
    public: Sequence[str] = (),
    label_meaning: str | None = None,
) -> Draft:
    """Columns come in order of name, whatever the files' order. Those declared `public` list their values."""
    for table in tables:
        table.column(label, "label column")
        require_rows(table)
    for name in (*ignore, *public):
        if not any(table.has(name) for table in tables):
            tables[0].column(name)
    names = {fold(name): name for table in reversed(tables) for name in table.frame.columns}
    drafted: list[dict[str, object]] = []
    left_out = {}
    for key in sorted(names.keys() - {fold(name) for name in (label, RECIPE_COLUMN, *ignore)}):
        name = names[key]
        holders = [table for table in tables if table.has(name)]
        kind, reason = judge(name, holders)
        if key in map(fold, public):
            drafted.append({"name": name, "kind": "category", "categories": _values(name, holders)})
        elif kind:
            drafted.append({"name": name, "kind": kind})
        else:
            left_out[name] = reason
    if not drafted:
        found = f" ({listed(list(left_out))} are identifiers, dates or the like)" if left_out else ""
        raise DataError(f"{tables[0].name} has no column to learn from{found}. For a log, run `fedvigil features`.")
    try:
        columns = tuple(map(Column.model_validate, drafted))
        return Draft(Schema(label=tables[0].column(label).name, columns=columns, label_meaning=label_meaning), left_out)
    except ValidationError as error:
        raise DataError(f"{tables[0].name} makes no schema: {explain(error)}. Ignore or rename columns.") from None


def _values(name: str, tables: list[Table]) -> list[str]:
    spellings = pl.concat(as_text(table, table.verbatim(name)) for table in tables).drop_nulls().unique().sort()
    return list({fold(text): text for text in spellings if fold(text) not in BLANKS}.values())


def judge(name: str, tables: list[Table]) -> tuple[Kind | None, str]:
    """A column's kind, or none and the reason."""
    columns = [table.column(name) for table in tables]
    if _INDEX.fullmatch(fold(name)):
        return None, "a row index"
    if any(cells.dtype.is_temporal() for cells in columns):
        return None, "a date or time"
    if any(cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object) for cells in columns):
        return None, "a list or a binary value"
    named_as_identifier = _IDENTIFIER.search(name) is not None
    if not named_as_identifier and all(cells.dtype.is_float() for cells in columns):
        return "number", ""
    samples = [as_text(table, _sample(cells)) for table, cells in zip(tables, columns, strict=True)]
    text = pl.concat(samples)
    whole = text.cast(pl.Int64, strict=False)
    if named_as_identifier and not text.drop_nulls().str.to_lowercase().is_in([*YES, *NO]).all():
        return None, "an identifier"
    if whole.null_count() > text.null_count():
        return _judge_text(text.filter(~lacks_value(text)))
    if len(text) > 5 * FEW and all(_counts_up(sample.cast(pl.Int64)) for sample in samples):
        return None, "a running number"
    return "number", ""


def _sample(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls()
    return filled.gather_every(len(filled) // SAMPLE_ROWS + 1)


def _counts_up(whole: pl.Series) -> bool:
    return bool((whole.diff() > 0).all())


def _judge_text(text: pl.Series) -> tuple[Kind | None, str]:
    values = text.unique()
    if values.cast(pl.Float64, strict=False).null_count() == 0:
        return "number", ""
    if values.str.to_lowercase().is_in([*YES, *NO]).all():
        return "boolean", ""
    if 2 * values.str.contains(rf"{MOMENT}|^[0-9]{{1,2}}:[0-9]{{2}}(:[0-9]{{2}})?$").sum() > len(values):
        return None, "a date or time"
    numeric = parse(values, ".").is_not_null() | parse(values, ",").is_not_null()
    words = text.is_in(values.filter(~numeric).implode()).sum()
    # A few codes such as 1, 2, 3 and "4+" are a category. Otherwise stray text is a fault, for `conform` to name.
    codes = len(values) <= FEW and words >= max(5, len(text) / 100)
    with_units = values.str.contains(rf"^{_FRACTION} ?[^0-9.]{{1,8}}$|^[A-Z]{{3}} ?{_FRACTION}$")
    if 2 * (numeric | with_units).sum() > len(values) and (with_units.any() or not codes):
        return "number", ""
    if len(values) > 5 * FEW and 2 * len(values) > len(text):
        return None, "an identifier or free text"
    return "category", ""
