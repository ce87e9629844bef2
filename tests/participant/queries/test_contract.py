"""What the privacy guarantee needs of every query."""

from importlib import import_module
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from participant.privacy.clipping import clipped_sum
from participant.privacy.snapshot import Records, Snapshot
from participant.queries.registry import QUERIES
from participant.work import prepare
from shared.mechanism import FINENESS
from shared.queries.registry import AnyQuery
from tests.participant.queries.hostile import records, released_counts

STRATEGIES = {
    kind: strategy
    for file in sorted(Path(__file__).parent.glob("examples_*.py"))
    for kind, strategy in import_module(f"tests.participant.queries.{file.stem}").STRATEGIES.items()
}
ADAPTER = TypeAdapter(AnyQuery)

every_query = pytest.mark.parametrize("kind", STRATEGIES, ids=lambda kind: kind.__name__)
both_units = pytest.mark.parametrize("by_customer", [False, True], ids=["row", "customer"])


def blocks_of(held):
    return Snapshot(held, b"secret").blocks("all")


def without_first_unit(held):
    if held.customers is None:
        return Records(held.values[1:], held.labels[1:])
    kept = held.customers > 0
    return Records(held.values[kept], held.labels[kept], held.customers[kept] - 1, held.customer_names[1:])


def test_every_query_that_a_bank_accepts_is_computed_and_tested():
    assert set(get_args(get_args(AnyQuery)[0])) == set(QUERIES) == set(STRATEGIES)


@every_query
@both_units
@settings(max_examples=30)
@given(data=st.data())
def test_removing_a_unit_moves_the_sum_by_at_most_the_bound(kind, by_customer, data):
    query = ADAPTER.validate_json(data.draw(STRATEGIES[kind]).model_dump_json())
    held, ready = data.draw(records(by_customer)), prepare(query, data.draw(released_counts))
    with_it, without = (clipped_sum(ready, blocks_of(each)) for each in (held, without_first_unit(held)))
    assert with_it.shape == (query.length,)
    assert np.isfinite(with_it).all()
    assert np.linalg.norm(with_it - without) <= query.bound * (1 + FINENESS)


@every_query
@both_units
@settings(max_examples=10)
@given(data=st.data())
def test_no_unit_is_longer_than_the_query_says(kind, by_customer, data):
    """This catches an understated norm even where the clip is too wide to be reached."""
    ready = prepare(data.draw(STRATEGIES[kind]), data.draw(released_counts))
    for block in blocks_of(data.draw(records(by_customer))):
        if block.rows:
            with np.errstate(all="ignore"):
                contributions = ready.contribute(block)
                lengths = [np.linalg.norm(contributions.total(alone)) for alone in np.eye(len(block.digests))]
            assert not (lengths > contributions.norms * (1 + FINENESS) + 1e-100).any()
