"""Array types, and the one numeric function that every model needs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]


def sigmoid(margins: Floats) -> Floats:
    # exp overflows past 709; by then the answer is 0 to 300 decimal places.
    return 1.0 / (1.0 + np.exp(np.minimum(-margins, 700.0)))
