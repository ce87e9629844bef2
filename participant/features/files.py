"""Features written to a file, with the schema that describes them."""

from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from participant.features.building import feature_batches
from participant.tables import Source, Table
from participant.tables.cells import read_labels
from participant.tables.drafting import judge
from participant.tables.numbers import read_numbers
from participant.tables.schema_file import read_schema, write_schema
from participant.tables.writing import check_destination, write_batches
from shared.errors import SettingsError, explain
from shared.recipe import RECIPE_COLUMN, Recipe
from shared.schema import Schema


def choose_recipe(schema: Path | None, choices: dict[str, Any]) -> Recipe:
    if schema is None:
        try:
            return Recipe.model_validate(choices)
        except ValidationError as error:
            raise SettingsError(f"the recipe: {explain(error)}") from None
    if choices:
        raise SettingsError(f"{schema} fixes the recipe for every bank, so leave out {', '.join(choices)}.")
    if (recipe := read_schema(schema).recipe) is None:
        raise SettingsError(f"{schema} has no recipe. Make a schema that has one with --schema-out.")
    return recipe


def write_features(
    source: Source, recipe: Recipe, out: Path, schema_out: Path | None, label: str | None, label_meaning: str | None
) -> int:
    """The source's own columns come first. Returns the number of rows."""
    check_destination(out, source)
    if schema_out and not label:
        raise SettingsError("A schema names its label: give --label with --schema-out.")
    try:
        schema = Schema.from_recipe(recipe, label, label_meaning) if schema_out and label else None
    except ValidationError as error:
        raise SettingsError(f"the schema: {explain(error)}") from None
    is_number: dict[str, bool] = {}

    def finished(batch: Table) -> pl.DataFrame:
        labels = [read_labels(batch, label).cast(pl.Int8)] if label else []
        return _portable(batch, is_number).with_columns(*labels, pl.lit(recipe.fingerprint).alias(RECIPE_COLUMN))

    rows = write_batches(map(finished, feature_batches(source, recipe)), out)
    if schema and schema_out:
        write_schema(schema, schema_out)
    return rows


def _portable(table: Table, is_number: dict[str, bool]) -> pl.DataFrame:
    """Text as the source has it, but for numbers whose decimal mark the new file would not show.

    The first batch in which a column has a mark decides what it is.
    """
    if table.spelling.decimal == ".":
        return table.frame
    for cells in table.frame:
        if cells.name not in is_number and cells.dtype == pl.String and cells.str.contains("[.,]").any():
            is_number[cells.name] = judge(cells.name, [table])[0] == "number"
    return table.frame.with_columns(read_numbers(table, [name for name in is_number if is_number[name]]))
