"""Do the work that a task asks for. This code is given the gate, never the records."""

from functools import partial

from participant.privacy.clipping import BoundedSum
from participant.privacy.gate import Gate, Noised
from participant.queries.registry import QUERIES
from participant.training.train import train
from shared.protocol.task import PaidWork
from shared.protocol.terms import Terms
from shared.protocol.train import Train
from shared.queries.counts import ReleasedCounts
from shared.queries.query import Query


def perform(work: PaidWork, gate: Gate, terms: Terms, own: ReleasedCounts | None) -> dict[str, Noised]:
    if isinstance(work, Train):
        return train(work, gate, terms, own)
    sums: dict[str, Noised] = {}
    for part in {asked.part for asked in work.requests.values()}:
        here = {name: (prepare(it.query, own), it.mu2) for name, it in work.requests.items() if it.part == part}
        sums.update(zip(here, gate.sums(part, list(here.values())), strict=True))
    return {name: sums[name] for name in work.requests}


def prepare(query: Query, own: ReleasedCounts | None) -> BoundedSum:
    compute = partial(QUERIES[type(query)], query)
    return BoundedSum(lambda block: compute(block, own), query.bound, query.length)
