"""Columns that predict the label too well to be known before it. The findings are exact, and stay at the bank."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from participant.tables.cells import read_labels
from participant.tables.conforming import Conformed, conform
from participant.tables.table import Table, listed
from shared.arrays import Flags, Floats
from shared.schema import Column, Schema

ENOUGH = 20  # rows behind a finding
NEARLY_ALL = 0.99
SCREENED_ROWS = 2000  # of each class


def inspect_tables(tables: Sequence[Table], schema: Schema) -> Iterator[str]:
    """Check each table against the schema, and say what its operator should look at."""
    for table in tables:
        # With labels it would also ask for the unit, which a draft does not have yet.
        checked = conform(table, schema, labelled=False)
        checked = replace(checked, labels=read_labels(table, schema.label).to_numpy())
        yield f"{table.name}: {len(table):,} rows, of which {checked.labels.sum():,} are fraud."
        if checked.missing:
            yield f"{table.name} lacks {listed(checked.missing)}."
        yield from giveaways(checked, checked.schema.columns)


def suspects(table: Conformed) -> list[Column]:
    """The columns that give the label away in a bounded sample. It may miss one that only just does so in the whole.

    Frauds are rare, so each class is sampled apart. That makes a column look guiltier: `giveaways` has the last word.
    """
    random = np.random.default_rng(0)
    classes = np.flatnonzero(table.labels), np.flatnonzero(~table.labels)
    drawn = [random.choice(rows, min(len(rows), SCREENED_ROWS), replace=False) for rows in classes]
    sample = table.take(np.sort(np.concatenate(drawn)))
    return [column for column in table.schema.columns if _finding(sample, column)]


def giveaways(table: Conformed, columns: Iterable[Column]) -> Iterator[str]:
    findings: dict[str, list[str]] = {}
    for column in columns:
        if finding := _finding(table, column):
            findings.setdefault(finding, []).append(column.name)
    for finding, names in findings.items():
        yield f"{listed(names, 50)} may give the label away: {finding}. Ignore what is only known afterwards."


def _finding(table: Conformed, column: Column) -> str | None:
    cells, labels = table.frame[column.name], table.labels
    if not ENOUGH <= np.count_nonzero(labels) <= len(labels) - ENOUGH:
        return None
    if column.kind != "number":
        return _by_blanks(cells.is_null().to_numpy(), labels) or _by_values(cells, labels)
    numbers = cells.to_numpy()
    blank = np.isnan(numbers)
    return _by_blanks(blank, labels) or _by_ranks(np.where(blank, -np.inf, numbers), labels)


def _by_blanks(blank: Flags, labels: Flags) -> str | None:
    for state, rows in (("blank", blank), ("filled in", ~blank)):
        caught, count = np.count_nonzero(labels & rows), np.count_nonzero(rows)
        if caught >= max(ENOUGH, np.count_nonzero(labels) / 10, NEARLY_ALL * count):
            return f"{caught:,} of the {count:,} rows where it is {state} are fraud"
    return None


def _by_ranks(numbers: Floats, labels: Flags) -> str | None:
    clean, frauds = np.sort(numbers[~labels]), np.sort(numbers[labels])
    # A tie counts half.
    area = (clean.searchsorted(frauds, "left") + clean.searchsorted(frauds, "right")).mean() / (2 * len(clean))
    is_telling = max(area, 1 - area) >= NEARLY_ALL
    return f"alone it ranks the rows almost perfectly (ROC AUC {NEARLY_ALL} or more)" if is_telling else None


def _by_values(cells: pl.Series, labels: Flags) -> str | None:
    values = pl.DataFrame({"value": cells, "fraud": labels}).group_by("value").agg(pl.len(), pl.sum("fraud"))
    telling = values.filter(pl.col("fraud") >= NEARLY_ALL * pl.col("len"), pl.col("len") >= ENOUGH)
    caught, frauds = int(telling["fraud"].sum()), np.count_nonzero(labels)
    if 2 * caught < frauds:
        return None
    return f"{caught:,} of {frauds:,} frauds have values that hardly any other row has"
