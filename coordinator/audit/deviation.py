"""How far a replayed message is from the stored one. Another processor or BLAS rounds sums differently."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from shared.arrays import Floats

TOLERANCE = 1e-6
# A number this near zero is what is left of larger ones, so its error is theirs.
SMALLEST_SCALE = 1e-3


class Deviation(NamedTuple):
    size: float  # relative to the largest number in the same vector; infinite if the shapes or words differ
    path: str = ""


SAME = Deviation(0.0)
UNLIKE = Deviation(math.inf)


def deviation(stored: object, replayed: object) -> Deviation:
    """The largest one anywhere in two messages."""
    if isinstance(stored, BaseModel) and type(stored) is type(replayed):
        assert isinstance(replayed, BaseModel)
        if stored.model_dump_json() == replayed.model_dump_json():
            return SAME
        return _largest((name, getattr(stored, name), getattr(replayed, name)) for name in type(stored).model_fields)
    if isinstance(stored, Mapping) and isinstance(replayed, Mapping):
        return _largest((key, stored[key], replayed[key]) for key in stored) if {*stored} == {*replayed} else UNLIKE
    if (first := _numbers(stored)) is not None and (second := _numbers(replayed)) is not None:
        if first.shape != second.shape:
            return UNLIKE
        scale = max(np.abs(first).max(initial=0.0), SMALLEST_SCALE)
        size = float(np.abs(first - second).max(initial=0.0) / scale)
        return UNLIKE if math.isnan(size) else Deviation(size)
    if isinstance(stored, tuple | list) and isinstance(replayed, tuple | list):
        is_as_long = len(stored) == len(replayed)
        return _largest(zip(range(len(stored)), stored, replayed, strict=True)) if is_as_long else UNLIKE
    return SAME if stored == replayed else UNLIKE


def _numbers(value: object) -> Floats | None:
    is_vector = isinstance(value, Sequence) and value and all(isinstance(item, float) for item in value)
    return np.asarray(value, dtype=np.float64) if is_vector or isinstance(value, float | np.ndarray) else None


def _largest(parts: Iterable[tuple[object, object, object]]) -> Deviation:
    largest = SAME
    for name, stored, replayed in parts:
        if (found := deviation(stored, replayed)).size > largest.size:
            largest = Deviation(found.size, f"{name}.{found.path}" if found.path else str(name))
    return largest
