import numpy as np
import pytest

from shared.sparse import TopK


@pytest.mark.parametrize(("kept", "size"), [(1, 1), (3, 8), (410, 4097), (1000, 200_000)])
def test_what_is_sent_and_what_is_kept_back_add_up_to_the_update(kept, size):
    sparse, update = TopK(kept, size), np.random.default_rng(0).normal(size=size)
    values, places, rest = sparse.split(update)
    assert sparse.fault(places) is None
    assert len(values) + len(places) == sparse.length
    assert np.array_equal(sparse.join(values, places) + rest, update)
    assert np.abs(values).min() > np.abs(rest).max()


@pytest.mark.parametrize("packed", [-1.0, 0.5, 1e30, 1 + 1 * 16, 3 + 2 * 16, 1 + 10 * 16])
def test_places_that_are_fractions_repeats_or_out_of_range_are_a_fault(packed):
    assert TopK(2, 10).fault(np.array([1.0 + 9 * 16])) is None
    assert "places" in TopK(2, 10).fault(np.array([packed], dtype=float))
