"""Scoring a whole source into a file, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from participant.parallel import in_parallel
from participant.scoring.scorer import Scorer
from participant.tables import Source, Table, read_batches
from participant.tables.conforming import with_rows
from participant.tables.reading import alike
from participant.tables.writing import check_destination, write_batches
from shared.errors import SettingsError
from shared.schema import fold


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

    def read(batch: Table) -> tuple[pl.DataFrame, list[pl.Series]]:
        tally.rows += len(batch)
        return scorer.read(batch), [batch.column(name, "column to keep named") for name in keep]

    def score(batch: tuple[pl.DataFrame, list[pl.Series]]) -> pl.DataFrame:
        cells, kept = batch
        result = scorer.score_cells(cells, reasons).cast({"alert": pl.Int8})
        renamed = [column.alias(f"input_{column.name}") if fold(column.name) in result else column for column in kept]
        return pl.DataFrame([*renamed, *result])

    def scored() -> Iterator[pl.DataFrame]:
        for result in in_parallel(score, map(read, with_rows(_batches(scorer, source, keep)))):
            tally.alerts += int(result["alert"].sum())
            yield result.filter(alert=1) if alerts_only else result

    if alerts_only:
        queue = pl.concat(alike(list(scored()))).sort("score", descending=True, maintain_order=True)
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
    from participant.features.building import feature_batches

    yield from feature_batches(source, recipe)
