import numpy as np
import pytest

from shared.protocol.work import Estimate, Reading


@pytest.fixture(scope="session")
def as_readings():
    """Banks b00, b01… with one sum, `g`, whose noise is the same `sigma` at every bank before dividing by size."""

    def build(values, sizes, sigma=0.0):
        return {
            f"b{row:02}": Reading(float(size), {"g": Estimate(np.array(value, dtype=float), sigma / size)})
            for row, (value, size) in enumerate(zip(values, sizes, strict=True))
        }

    return build
