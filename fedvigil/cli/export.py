"""`fedvigil export`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fedvigil.cli.table_options import source_of, with_reading_options


@with_reading_options
def export(
    model: Annotated[Path, Argument(metavar="MODEL")],
    out: Annotated[Path, Option(metavar="FILE", help="A .onnx or .sql file.")],
    reading: dict[str, Any],
    table: Annotated[str | None, Option(metavar="NAME", help="Write a whole query on this table.")] = None,
    values: Annotated[Path | None, Option(metavar="FILE", help="Rows that show the hashed categories' values.")] = None,
) -> None:
    """Write a model, preprocessing included, as ONNX or SQL."""
    from fedvigil.export.files import write_export
    from participant.scoring.scorer import Scorer

    scorer = Scorer.open(model)
    write_export(scorer, out, source_of(values, reading) if values else None, table)
    notes = [f"Wrote {out}. Scores from {scorer.threshold:.6g} up are alerts.", scorer.file.notice]
    if values:
        notes.append(f"It holds category values from {values}. A hashed value that is not among them gets no score.")
    print(*filter(None, notes), sep="\n", file=sys.stderr)
