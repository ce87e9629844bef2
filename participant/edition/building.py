"""From a consortium model and a bank's table to the bank's edition and report."""

from pathlib import Path

import numpy as np
import polars as pl

from participant.edition.judging import Holdout
from participant.edition.options import ReportOptions
from participant.edition.page import render
from participant.edition.recipe import Rows, make_editions, train_alone
from participant.edition.report import Detector, Report
from participant.holdings import records_of
from participant.privacy.snapshot import Snapshot
from participant.scoring.scorer import Scorer
from participant.tables.conforming import Conformed
from participant.tables.writing import replacing
from shared.arrays import Floats
from shared.errors import DataError, ModelFileError
from shared.models.edition import EditionModel
from shared.models.file import ModelFile

NOTICE = "Made from the exact records of {bank}, with no privacy protection. It must not leave that bank."


def build_edition(
    bank: str,
    table: Conformed,
    consortium: ModelFile,
    folder: Path,
    secret: bytes,
    report: ReportOptions | None = None,
    extras: pl.DataFrame | None = None,
) -> tuple[Path, Path]:
    """Write edition.json, report.html and report.json, and return the paths of the first two.

    `secret` is the bank's own for the run, and tells which units the consortium model never trained on. `extras`
    comes from `read_extras`, and has one row for each of the table's.
    """
    model, options = consortium.model, report or ReportOptions()
    if isinstance(model, EditionModel):
        raise ModelFileError(f"this is already the edition of {consortium.edition_of}; give the consortium model")
    if missing := table.schema.lacks(consortium.agreed_schema):
        raise DataError(f"{bank} lacks {missing}, which the consortium model needs. Give the table that the run used.")
    records = records_of(table, model.inputs)
    held_out = Snapshot(records, secret).held_out
    units = np.arange(len(table)) if records.customers is None else records.customers
    rows = Rows(records.values, records.labels, units, model.margins(records.values))

    editions = make_editions(model, rows, held_out)
    alone = train_alone(model.inputs, rows.values[~held_out], rows.labels[~held_out])
    scores: dict[Detector, Floats] = {
        "alone": alone.margins(rows.values[held_out]),
        "consortium": rows.consortium[held_out],
        "edition": editions.trial,
    }
    columns = {column.name: column.filter(held_out) for column in (() if extras is None else extras)}
    if "incumbent" in columns:
        scores["incumbent"] = columns["incumbent"].to_numpy()
    holdout = Holdout(
        labels=rows.labels[held_out],
        units=units[held_out],
        scores=scores,
        extras=columns,
        alert_rate=options.alert_rate or float(np.clip(2 * rows.labels.mean(), 0.001, 0.5)),
    )
    inherited = None if editions.final.local.trees else Scorer(consortium).threshold
    findings = Report(
        notice=NOTICE.format(bank=bank),
        bank=bank,
        run=consortium.run,
        version=consortium.version,
        local_trees=len(editions.final.local.trees),
        alert_rate=holdout.alert_rate,
        threshold=holdout.threshold(options.alert_rate is not None, inherited),
        holdout=holdout.compare("Holdout"),
        curves=holdout.curves(),
        segments=holdout.segments(),
        latest=holdout.latest(),
        drift=holdout.drift(),
    )
    edition = ModelFile(
        run=consortium.run,
        version=consortium.version,
        edition_of=bank,
        notice=findings.notice,
        privacy=None,
        threshold=findings.threshold.score if findings.threshold else None,
        agreed_schema=consortium.agreed_schema,
        model=editions.final,
    )
    _write(folder / "report.json", findings.model_dump_json(indent=1))
    page = _write(folder / "report.html", render(findings))
    return _write(folder / "edition.json", edition.text()), page


def _write(path: Path, text: str) -> Path:
    """Whole or not at all, since a scoring service may be reading it; and for the bank's own account alone."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return path
