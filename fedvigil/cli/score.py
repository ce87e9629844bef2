"""`fedvigil score`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fedvigil.cli.starting import loading_code
from fedvigil.cli.table_options import source_of, with_log_options, with_reading_options


@with_log_options
@with_reading_options
def score(
    model: Annotated[Path, Argument(metavar="MODEL", help="A consortium model or a bank edition.")],
    file: Annotated[Path, Argument(metavar="FILE", help="Rows to score, or a log if the model has a recipe.")],
    out: Annotated[Path, Option(metavar="SCORES.csv", help="A .csv or .parquet file.")],
    reading: dict[str, Any],
    log: dict[str, Any],
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Carry a column through; may be repeated.")] = None,
    reasons: Annotated[int, Option(metavar="N", help="How many reasons to give for each row.")] = 3,
    threshold: Annotated[float | None, Option(help="Alert from this score on, in place of the model's.")] = None,
    alerts_only: Annotated[bool, Option("--alerts-only", help="Write only the alerts, highest score first.")] = False,
) -> None:
    """Write each row's score, alert flag and reasons."""
    with loading_code():
        from participant.scoring.files import score_file
        from participant.scoring.scorer import Scorer

        scorer = Scorer.open(model, threshold)
    tally = score_file(scorer, source_of(file, reading, log), out, keep or (), reasons, alerts_only)
    print(
        f"{out}: {tally.alerts:,} alerts in {tally.rows:,} rows, at threshold {scorer.threshold:.4g}", file=sys.stderr
    )
