"""Columns that predict the label too well to be known before it. The findings are exact, and stay at the bank."""

from collections.abc import Iterator, Sequence

import polars as pl

from participant.tables.cells import read_labels
from participant.tables.conforming import conform
from participant.tables.table import Table, listed
from shared.schema import Column, Schema

ENOUGH = 20  # rows behind a finding
NEARLY_ALL = 0.99


def review(tables: Sequence[Table], schema: Schema) -> Iterator[str]:
    """Check each table against the schema, and say what its operator should look at."""
    for table in tables:
        checked, labels = conform(table, schema, labelled=False), read_labels(table, schema.label)
        yield f"{table.name}: {len(table):,} rows, of which {labels.sum():,} are fraud."
        if checked.missing:
            yield f"{table.name} lacks {listed(checked.missing)}."
        findings: dict[str, list[str]] = {}
        for column in checked.schema.columns if min(labels.sum(), (~labels).sum()) >= ENOUGH else ():
            if finding := _giveaway(column, checked.frame[column.name], labels):
                findings.setdefault(finding, []).append(column.name)
        for finding, names in findings.items():
            yield f"{listed(names, 50)} may give the label away: {finding}. Ignore what is only known afterwards."


def _giveaway(column: Column, cells: pl.Series, labels: pl.Series) -> str | None:
    frauds = int(labels.sum())
    if column.kind == "number":
        cells = cells.fill_nan(None)
    for state, rows in (("blank", cells.is_null()), ("filled in", cells.is_not_null())):
        caught = int(labels.filter(rows).sum())
        if caught >= max(ENOUGH, frauds / 10, NEARLY_ALL * int(rows.sum())):
            return f"{caught:,} of the {rows.sum():,} rows where it is {state} are fraud"
    if column.kind == "number":
        ranks = cells.fill_null(float("-inf")).rank().cast(pl.Float64)
        area = (float(ranks.filter(labels).sum()) - frauds * (frauds + 1) / 2) / (frauds * (len(labels) - frauds))
        area = max(area, 1 - area)
        return f"alone it ranks the rows almost perfectly (ROC AUC {area:.3f})" if area >= NEARLY_ALL else None
    values = pl.DataFrame({"value": cells, "fraud": labels}).group_by("value").agg(pl.len(), pl.sum("fraud"))
    caught = int(values.filter(pl.col("fraud") >= NEARLY_ALL * pl.col("len"), pl.col("len") >= ENOUGH)["fraud"].sum())
    return (
        f"{caught:,} of {frauds:,} frauds have values that hardly any other row has" if 2 * caught >= frauds else None
    )
