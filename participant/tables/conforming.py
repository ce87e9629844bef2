"""Checking a table against the schema. Everything that can go wrong with the records goes wrong here, at home."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from participant.tables.cells import as_text, read_answers, read_identifiers, read_labels
from participant.tables.frames import frame_of
from participant.tables.numbers import read_numbers
from participant.tables.table import Table, listed
from shared.arrays import Flags, Floats, Integers
from shared.errors import DataError
from shared.features.registry import TRANSACTION_FEATURES
from shared.recipe import RECIPE_COLUMN, Recipe
from shared.schema import Column, Schema, fold


@dataclass(frozen=True, eq=False)
class Conformed:
    schema: Schema  # cut down to the columns that the table has
    missing: tuple[str, ...]
    frame: pl.DataFrame  # under the schema's names: Float64 numbers, Boolean booleans and String categories
    labels: Flags  # all false if the table was conformed without labels
    units: pl.Series | None

    def __len__(self) -> int:
        return self.frame.height

    def matrix(self, columns: Sequence[Column]) -> Floats:
        return as_matrix(self.frame, columns)

    def take(self, rows: Integers | Flags) -> Conformed:
        chosen = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows.astype(np.intp)
        units = None if self.units is None else self.units.gather(chosen)
        return replace(self, frame=self.frame[chosen], labels=self.labels[chosen], units=units)


def conform(table: Table, schema: Schema, *, unit: str | None = None, labelled: bool = True) -> Conformed:
    present = tuple(column for column in schema.columns if table.has(column.name))
    if labelled:
        table.column(schema.label, "label column")
    if not present:
        raise DataError(
            f"{table.name} has none of the schema's columns ({listed(schema.names, 4)}). "
            f"Its columns are {listed(table.frame.columns)}. Check that it is the right table."
        )
    require_rows(table)
    require_recipe(table, schema.recipe)
    if labelled and unit is None and _rows_draw_on_each_other(table, schema):
        raise DataError(
            f"In {table.name}, each row's features draw on the account's other transactions, so a guarantee for single "
            "rows would be false. Set the privacy `unit` (--unit) to the account or customer column."
        )
    return Conformed(
        schema=schema.model_copy(update={"columns": present}),
        missing=tuple(name for name in schema.names if not table.has(name)),
        frame=read_columns(table, present),
        labels=read_labels(table, schema.label).to_numpy() if labelled else np.zeros(len(table), dtype=np.bool_),
        units=None if unit is None else read_identifiers(table, unit, "unit"),
    )


def _rows_draw_on_each_other(table: Table, schema: Schema) -> bool:
    # By the columns too, as a table of such features may be used without the schema that came with it.
    # Most are enough: some may have been dropped, or added to fedvigil since the table was saved.
    has_most = 2 * sum(map(table.has, TRANSACTION_FEATURES)) > len(TRANSACTION_FEATURES)
    return has_most or bool(schema.recipe and schema.recipe.per == "transaction")


def require_rows(table: Table) -> None:
    if not len(table):
        raise DataError(f"{table.name} has a header and no rows. Check the export that made it.")


def with_rows(batches: Iterable[Table]) -> Iterator[Table]:
    """The batches that have rows. Some must."""
    has_rows = False
    for batch in batches:
        if len(batch):
            has_rows = True
            yield batch
    if not has_rows:
        require_rows(batch)


def require_recipe(table: Table, recipe: Recipe | None) -> None:
    if recipe and table.has(RECIPE_COLUMN):
        cells = table.column(RECIPE_COLUMN)
        rule = (
            f"is not the agreed recipe ({recipe.fingerprint}), so these features mean something else. "
            "Make them again with `fedvigil features --schema`."
        )
        table.forbid(as_text(table, cells).ne_missing(recipe.fingerprint), cells, rule)


def read_columns(table: Table, columns: Sequence[Column]) -> pl.DataFrame:
    numbers = iter(read_numbers(table, [column.name for column in columns if column.kind == "number"]))

    def read(column: Column) -> pl.Series:
        if column.kind == "number":
            return next(numbers)
        if column.kind == "category":
            return as_text(table, table.verbatim(column.name))
        rule = "is neither yes nor no. Write 1, yes or true, or 0, no or false; or make the column a category."
        return read_answers(table, table.column(column.name), rule)

    return frame_of([column.name for column in columns], map(read, columns))


def as_matrix(frame: pl.DataFrame, columns: Sequence[Column]) -> Floats:
    """Rows by columns in Fortran order: NaN for a blank, 0 or 1 for a boolean, a category's code. Infinities stay."""
    by_name = {fold(cells.name): cells for cells in frame}

    def numbers(column: Column) -> pl.Series:
        cells = by_name[fold(column.name)]
        if column.kind == "category":
            codes = {text: column.code(text) for text in cells.unique().drop_nulls() if not column.is_blank(text)}
            return cells.replace_strict(codes or {"": 0}, default=None, return_dtype=pl.Float64)
        return cells if column.kind == "number" else cells.cast(pl.Float64)

    if not columns:
        return np.empty((frame.height, 0), order="F")
    return pl.DataFrame(list(map(numbers, columns))).to_numpy(order="fortran", writable=True)
