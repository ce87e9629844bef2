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
    return {name: gate.sum(prepare(asked.query, own), asked.part, asked.mu2) for name, asked in work.requests.items()}


def prepare(query: Query, own: ReleasedCounts | None) -> BoundedSum:
    compute = partial(QUERIES[type(query)], query)
    return BoundedSum(lambda block: compute(block, own), query.bound, query.length)
