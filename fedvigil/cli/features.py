"""`fedvigil features`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fedvigil.cli.flags import with_flags
from fedvigil.cli.starting import loading_code
from fedvigil.cli.table_options import source_of, with_log_options, with_reading_options


def _recipe(
    per: Annotated[str | None, Option(metavar="ROW", help="One row per account (default) or transaction.")] = None,
    windows: Annotated[
        list[int] | None, Option("--window", metavar="DAYS", help="Repeat it. [default: 1 7 30]")
    ] = None,
    history: Annotated[int | None, Option(metavar="DAYS", help="An account's own past. [default: 90]")] = None,
    threshold: Annotated[float | None, Option(metavar="AMOUNT", help="For reporting. [default: 10000]")] = None,
    round_to: Annotated[float | None, Option(metavar="AMOUNT", help="What is round. [default: 100]")] = None,
) -> dict[str, Any]:
    return {name: value for name, value in locals().items() if value is not None}


@with_reading_options
@with_flags("choices", _recipe)
@with_log_options
def features(
    file: Annotated[Path, Argument(metavar="LOG", help="One row for each transaction.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .parquet or .csv file.")],
    reading: dict[str, Any],
    log: dict[str, Any],
    choices: dict[str, Any],
    schema: Annotated[Path | None, Option(metavar="SCHEMA.json", help="Follow an agreed schema's recipe.")] = None,
    schema_out: Annotated[Path | None, Option(metavar="SCHEMA.json", help="Write a schema with this recipe.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="For --schema-out: marks fraud.")] = None,
    label_meaning: Annotated[str | None, Option(metavar="TEXT", help="For --schema-out: what 1 means.")] = None,
) -> None:
    """Turn a transaction log into features: one row per account, or per transaction."""
    with loading_code():
        from participant.features.files import choose_recipe, write_features

    recipe = choose_recipe(schema, choices)
    rows = write_features(source_of(file, reading, log), recipe, out, schema_out, label, label_meaning)
    print(f"{out}: {rows:,} rows, one per {recipe.per}, with {len(recipe.features)} features", file=sys.stderr)
