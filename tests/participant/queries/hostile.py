"""Strategies for the worst records that a bank may hold, and the worst models that a coordinator may send."""

import numpy as np
from hypothesis import strategies as st

from participant.privacy.snapshot import Records
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank, Level, Ramp, Slope
from shared.models.linear import LinearModel
from shared.queries.counts import ReleasedCounts
from shared.schema import Column

COLUMNS = (
    Column(name="amount"),
    Column(name="age"),
    Column(name="is_new", kind="boolean"),
    Column(name="channel", kind="category", categories=("card", "wire", "cash")),
    Column(name="country", kind="category"),
)

ODD_NUMBERS = [np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 1e160, 5e-324, 1e-170, 0.0, -0.0, 1.0]

inputs = st.integers(0, len(COLUMNS) - 1)
weights = st.floats(-3, 3) | st.sampled_from([-1e6, 1e6, 1e-300, 0.0])
positives = st.floats(0.05, 5) | st.sampled_from([1e-6, 1e6])
places = st.floats(-5, 5) | st.sampled_from([-1e30, 1e30])
widths = st.floats(0.1, 5) | st.sampled_from([1e-30, 1e30])

_common = {"input": inputs, "offset": st.floats(-8, 8), "scale": st.floats(0.5, 2) | st.sampled_from([1e-3, 1e3])}
terms = st.one_of(
    st.builds(Slope, centre=places, spread=widths, **_common),
    st.builds(Ramp, start=places, width=widths, **_common),
    st.builds(Level, code=st.integers(0, 4), **_common),
    st.builds(Blank, **_common),
)
encoders = st.builds(
    Encoder, terms=st.lists(terms, min_size=1, max_size=6), reach=st.sampled_from([None, 1e-3, 2.0, 1e6])
)
released_counts = st.none() | st.builds(
    ReleasedCounts, st.floats(-1e3, 1e9), st.floats(-1e3, 1e9), st.floats(0, 1e3), st.booleans()
)


def tuples(of, length):
    return st.lists(of, min_size=length, max_size=length).map(tuple)


@st.composite
def linear_models(draw):
    encoder = draw(encoders)
    return LinearModel(
        inputs=COLUMNS, encoder=encoder, weights=draw(tuples(weights, encoder.width)), intercept=draw(weights)
    )


@st.composite
def records(draw, by_customer):
    """Rows 0 onwards are the first unit's. A customer may have hundreds of rows, all alike or all different."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    own = draw(st.sampled_from([1, 2, 7, 300])) if by_customer else 1
    rows = own + draw(st.sampled_from([0, 1, 12]))
    values = np.column_stack(
        [
            random.normal(0, 3, rows) if column.kind == "number" else random.integers(0, column.levels, rows)
            for column in COLUMNS
        ]
    )
    odd = random.random(values.shape) < draw(st.sampled_from([0, 0.3, 1]))
    values[:, :2] = np.where(odd, random.choice(ODD_NUMBERS, values.shape), values)[:, :2]
    values[:, 2:][(odd & (random.random(values.shape) < 0.5))[:, 2:]] = np.nan
    labels = random.random(rows) < draw(st.sampled_from([0, 0.5, 1]))
    if draw(st.booleans()):
        values[:own], labels[:own] = values[0], labels[0]
    if not by_customer:
        return Records(values, labels)
    customers = np.unique(np.append(np.zeros(own), random.integers(1, 4, rows - own)), return_inverse=True)[1]
    return Records(values, labels, customers, [f"customer {number}" for number in range(customers.max() + 1)])
