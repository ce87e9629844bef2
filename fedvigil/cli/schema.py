"""`fedvigil schema`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fedvigil.cli.table_options import source_of, with_reading_options


@with_reading_options
def schema(
    files: Annotated[list[Path], Argument(metavar="FILE...")],
    label: Annotated[str, Option(metavar="COLUMN", help="The column that marks fraud.")],
    reading: dict[str, Any],
    out: Annotated[Path | None, Option(metavar="SCHEMA.json", help="[default: standard output]")] = None,
    label_meaning: Annotated[str | None, Option(metavar="TEXT", help="What the banks agree to label as 1.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out; may be repeated.")] = None,
    public: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Its values are no secret: list them as its categories.")
    ] = None,
) -> None:
    """Draft a schema, check the files against it, and point out identifiers and columns that give the label away."""
    from participant.tables import read_table
    from participant.tables.drafting import draft
    from participant.tables.giveaways import inspect_tables
    from participant.tables.schema_file import schema_text, write_schema

    tables = [read_table(source_of(file, reading)) for file in files]
    drafted = draft(tables, label, ignore or (), public or (), label_meaning)
    for name, reason in drafted.left_out.items():
        print(f"Left out {name!r}: it looks like {reason}.", file=sys.stderr)
    for note in inspect_tables(tables, drafted.schema):
        print(note, file=sys.stderr)
    if out:
        write_schema(drafted.schema, out)
    else:
        sys.stdout.buffer.write(schema_text(drafted.schema).encode())
