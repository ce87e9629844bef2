"""Features written to a file, with the schema that describes them."""

from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from participant.features.loading import build_features
from participant.tables import Source, Table
from participant.tables.cells import read_labels
from participant.tables.drafting import judge
from participant.tables.numbers import read_numbers
from participant.tables.schema_file import read_schema, write_schema
from participant.tables.writing import check_destination, write_batches
from shared.errors import SettingsError, explain
from shared.recipe import Recipe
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
    table = build_features(source, recipe)
    labels = [read_labels(table, label).cast(pl.Int8)] if label else []
    write_batches([_portable(table).with_columns(labels)], out)
    if schema_out and label:
        try:
            write_schema(Schema.from_recipe(recipe, label, label_meaning), schema_out)
        except ValidationError as error:
            raise SettingsError(f"the schema: {explain(error)}") from None
    return len(table)


def _portable(table: Table) -> pl.DataFrame:
    """Text as the source has it, but for numbers whose decimal mark the new file would not show."""
    if table.spelling.decimal == ".":
        return table.frame.with_columns(table.verbatim(name) for name in table.parsed if table.has(name))
    marked = [cells.name for cells in table.frame if cells.dtype == pl.String and cells.str.contains("[.,]").any()]
    return table.frame.with_columns(
        read_numbers(table, [name for name in marked if judge(name, [table])[0] == "number"])
    )
