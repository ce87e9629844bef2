"""Array types, and the few numeric functions that every model needs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]


def sigmoid(margins: Floats) -> Floats:
    # exp overflows past 709; by then the answer is 0 to 300 decimal places.
    return 1.0 / (1.0 + np.exp(np.minimum(-margins, 700.0)))


def coarse(values: Floats, axis: int, out: Floats | None = None, bound: float | None = None) -> Floats:
    """Rounded to 21 bits below the largest value along `axis`, so that a dot product of two such vectors is exact.

    BLAS rounds a row differently according to its place in a matrix, and one unit's presence moves every later row.
    A task could put a threshold inside that rounding. An exact sum, of up to 2048 products, is the same in any order.
    A known `bound` on the values stands in for the largest, and saves looking for it.
    """
    largest = np.abs(values).max(axis, keepdims=True, initial=1e-100) if bound is None else bound
    shift = np.ldexp(1.5, np.frexp(largest)[1] + 52 - 21)
    rounded: Floats = np.add(values, shift, out=out)
    rounded -= shift
    return rounded


def added_in_order(values: Floats) -> Floats:
    """Each column's sum, from the first row down. No bit of it depends on the other columns."""
    if len(values) == 1:
        return np.asarray(values[0])
    if math.prod(values.shape[1:]) > 1:
        return np.asarray(np.ascontiguousarray(values).sum(axis=0))
    # numpy would add up a lone column in pairs.
    return np.asarray(np.cumulative_sum(values, axis=0, include_initial=True)[-1])


def pieces(rows: int, width: int, cells: int = 2**17) -> list[slice]:
    """Ranges of rows, so small that work on `width` numbers for each row stays in the processor's cache."""
    size = max(cells // max(width, 1), 256)
    return [slice(start, start + size) for start in range(0, rows, size)]


@contextmanager
def unbuffered() -> Iterator[None]:
    """To broadcast along rows shorter than its buffer, numpy first copies them into it. That can double the time."""
    with np.errstate():  # which puts the size back
        np.setbufsize(256)
        yield
