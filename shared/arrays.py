"""Array types, and the one numeric function that every model needs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]


def sigmoid(margins: Floats) -> Floats:
    # exp overflows past 709; by then the answer is 0 to 300 decimal places.
    return 1.0 / (1.0 + np.exp(np.minimum(-margins, 700.0)))


def coarse(values: Floats, axis: int) -> Floats:
    """Rounded to 21 bits below the largest value along `axis`, so that a dot product of two such vectors is exact.

    BLAS rounds a row differently according to its place in a matrix, and one unit's presence moves every later row.
    A task could put a threshold inside that rounding. An exact sum, of up to 2048 products, is the same in any order.
    """
    largest = np.abs(values).max(axis, keepdims=True, initial=1e-100)
    shift = np.ldexp(1.5, np.frexp(largest)[1] + 52 - 21)
    rounded: Floats = values + shift
    rounded -= shift
    return rounded
