"""Scoring a whole source into a file, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from participant.features import build_features
from participant.scoring.scorer import Scorer
from participant.tables import Source, Table, read_batches
from participant.tables.conforming import require_rows
from participant.tables.writing import check_destination, write_batches
from shared.errors import SettingsError
from shared.schema import fold

BATCH_ROWS = 50_000


@dataclass
class Tally:
    rows: int = 0
    alerts: int = 0


def score_file(
    scorer: Scorer, source: Source, out: Path, keep: Sequence[str] = (), reasons: int = 3, alerts_only: bool = False
) -> Tally:
    """One row out for each row in, in order; or with `alerts_only`, a queue with the highest score first."""
    check_destination(out, source)
    keep = list({fold(name): name for name in (*_row_names(scorer, source), *keep)}.values())
    tally = Tally()

    def scored() -> Iterator[pl.DataFrame]:
        for batch in _batches(scorer, source, keep):
            if not len(batch):
                continue
            result = scorer.score(batch, reasons).with_columns(pl.col("alert").cast(pl.Int8))
            tally.rows += len(batch)
            tally.alerts += int(result["alert"].sum())
            kept = [batch.column(name, "column to keep named") for name in keep]
            renamed = [cells.alias(f"input_{cells.name}") if fold(cells.name) in result else cells for cells in kept]
            result = pl.DataFrame([*renamed, *result])
            yield result.filter(alert=1) if alerts_only else result
        if not tally.rows:
            require_rows(batch)

    if alerts_only:
        queue = pl.concat(scored(), how="vertical_relaxed").sort("score", descending=True, maintain_order=True)
        write_batches([queue], out)
    else:
        write_batches(scored(), out)
    return tally


def _row_names(scorer: Scorer, source: Source) -> list[str]:
    """The columns without which a row made from a log could not be told from the others."""
    log, recipe = source.log, scorer.file.agreed_schema.recipe
    if log is None or recipe is None:
        return []
    if recipe.per == "transaction":
        return [log.account, log.time]
    return [log.accounts_key if log.accounts and log.accounts_key else log.account]


def _batches(scorer: Scorer, source: Source, keep: Sequence[str]) -> Iterator[Table]:
    recipe, inputs = scorer.file.agreed_schema.recipe, scorer.file.model.inputs
    if source.log is None:
        numbers = {fold(column.name) for column in inputs if column.kind == "number"}
        yield from read_batches(source, numbers - set(map(fold, keep)))
        return
    if recipe is None:
        raise SettingsError("This model was not trained on features from a log. Leave out the log's options.")
    table = build_features(source, recipe)
    as_written = [*keep, *(column.name for column in inputs if column.kind == "category")]
    frame = table.frame.with_columns(table.verbatim(name) for name in set(map(fold, as_written)) if table.has(name))
    table = replace(table, frame=frame, parsed=frozenset())
    for start in range(0, len(table), BATCH_ROWS):
        yield table.take(np.arange(start, min(start + BATCH_ROWS, len(table))))
