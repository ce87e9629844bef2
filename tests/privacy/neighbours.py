"""Data sets that differ by one unit, and ones that differ in every way."""

from dataclasses import replace
from itertools import count

import numpy as np

from participant.privacy.snapshot import Records, Snapshot
from shared.schema import Column, Schema

COLUMNS = (
    Column(name="amount"),
    Column(name="night_share"),
    Column(name="abroad", kind="boolean"),
    Column(name="channel", kind="category", categories=("card", "cash", "wire")),
)
SCHEMA = Schema(label="fraud", columns=COLUMNS)
SECRET = bytes(32)
UNIT_POLICIES = {"row": {}, "customer": {"unit_column": "customer"}, "institution": {"protect_institution": True}}


def make_records(unit, rows=600, seed=0):
    random = np.random.default_rng(seed)
    values = np.column_stack(
        [
            random.lognormal(4, 1, rows),
            random.random(rows),
            random.integers(2, size=rows),
            random.integers(3, size=rows),
        ]
    )
    labels = random.random(rows) < 0.5 * values[:, 1] ** 3
    values[random.random(values.shape) < 0.03] = np.nan
    if unit != "customer":
        return Records(values, labels)
    present, customers = np.unique(random.integers(rows // 2 + 1, size=rows), return_inverse=True)
    return Records(values, labels, customers, [f"customer {number}" for number in present])


def with_unit(records, part):
    """One more unit, a fraud as odd as can be, which SECRET draws into that part."""

    def rows(records):
        return sum(block.rows for block in Snapshot(records, SECRET).blocks(part))

    return next(grown for number in count() if rows(grown := _grown(records, number)) > rows(records))


def _grown(records, number):
    """The new unit comes first, so that every other unit's place changes."""
    rows = 1 if records.customers is None else 60
    values = np.tile([[np.inf, -1e300, np.nan][number % 3], 50.0 + number, np.nan, 3], (rows, 1))
    grown = Records(np.vstack([values, records.values]), np.append(np.ones(rows, bool), records.labels))
    if records.customers is None:
        return grown
    customers = np.append(np.zeros(rows, np.intp), records.customers + 1)
    return replace(grown, customers=customers, customer_names=[f"added {number}", *records.customer_names])


def halves(records):
    """Two data sets with no unit in common."""
    odd = (np.arange(len(records.labels)) if records.customers is None else records.customers) % 2 == 1
    return [only(records, np.flatnonzero(side)) for side in (odd, ~odd)]


def only(records, rows):
    if records.customers is None:
        return Records(records.values[rows], records.labels[rows])
    present, customers = np.unique(records.customers[rows], return_inverse=True)
    return Records(records.values[rows], records.labels[rows], customers, [records.customer_names[n] for n in present])


def odd_banks(unit):
    """Where code that looks at the records would most likely fail, or take another path."""
    usual = make_records(unit, rows=90, seed=1)
    extremes = np.random.default_rng(2).choice([np.inf, -np.inf, 1e308, -1e308, 5e-324, np.nan], (90, 2))
    return {
        "no rows": make_records(unit, rows=0),
        "one row": make_records(unit, rows=1),
        "no fraud": replace(usual, labels=np.zeros(90, bool)),
        "only blanks, all fraud": replace(usual, values=np.full((90, 4), np.nan), labels=np.ones(90, bool)),
        "extremes": replace(usual, values=np.hstack([extremes, usual.values[:, 2:]])),
    }
