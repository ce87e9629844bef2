"""A source as the schema wants it: through the recipe, if it is a log."""

import polars as pl

from participant.features.building import build_features
from participant.tables import Conformed, Source, Table, conform, read_table
from participant.tables.cells import read_identifiers
from participant.tables.source import as_source
from shared.errors import DataError
from shared.schema import Schema


def load(source: Source, schema: Schema, unit: str | None = None) -> Conformed:
    """A bank's records, checked and ready to train on. With a recipe, `source` is a log or a table of its features."""
    return load_with_table(source, schema, unit)[0]


def load_with_table(source: Source | Table, schema: Schema, unit: str | None = None) -> tuple[Conformed, Table]:
    """Also the table that the records came from, row for row, with the columns that the schema leaves out."""
    log = None if isinstance(source, Table) else as_source(source).log
    table = source if isinstance(source, Table) else _read(as_source(source), schema, unit)
    conformed = conform(table, schema, unit=unit)
    if log and unit and schema.recipe and schema.recipe.per == "transaction":
        pairs = pl.DataFrame({"account": read_identifiers(table, log.account, "account"), "unit": conformed.units})
        split = pairs.select(pl.col("unit") != pl.col("unit").first().over("account")).to_series()
        rule = (
            "is not the unit of this account's first row. An account must lie in one unit: make the account the unit."
        )
        table.forbid(split, table.verbatim(unit), rule)
    return conformed, table


def number_names(schema: Schema, unit: str | None) -> list[str]:
    """The columns to read as numbers. The unit is an identifier, so it keeps its spelling."""
    return [column.name for column in schema.columns if column.kind == "number" and column.name != unit]


def _read(source: Source, schema: Schema, unit: str | None) -> Table:
    if source.log is None:
        return read_table(source, number_names(schema, unit))
    if schema.recipe is None:
        raise DataError(
            "The source is a log, but the schema has no recipe. Make one with `fedvigil features --schema-out`."
        )
    return build_features(source, schema.recipe)
