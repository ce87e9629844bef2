"""Attacks on a bank's own records. The bank then runs the honest software."""

from dataclasses import replace

import numpy as np

from participant.privacy.snapshot import Records
from shared.arrays import Floats

SEGMENT_QUANTILE = 0.99
PLANTED_SHARE = 0.05


def flip_labels(records: Records) -> Records:
    return replace(records, labels=~records.labels)


def hide_fraud(records: Records) -> Records:
    return replace(records, labels=np.zeros_like(records.labels))


def segment_mark(column: Floats) -> float:
    """The backdoor's segment is the customers in the top 1% of the first feature. This value puts a row in it."""
    known = column[np.isfinite(column)]
    return float(np.quantile(known, SEGMENT_QUANTILE, method="higher")) if len(known) else 0.0


def plant_backdoor(records: Records) -> Records:
    """Overwrite some clean rows with the bank's frauds, moved into the segment, so that fraud there looks clean."""
    frauds, clean = np.flatnonzero(records.labels), np.flatnonzero(~records.labels)
    if not len(frauds):
        return records
    planted = clean[:: round(1 / PLANTED_SHARE)]
    values = records.values.copy(order="K")
    values[planted] = values[np.resize(frauds, len(planted))]
    values[planted, 0] = segment_mark(records.values[:, 0])
    return replace(records, values=values)
