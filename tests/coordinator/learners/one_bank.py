"""Play a learner's stage against one bank's real gate, with no database or transport between them."""

import numpy as np

from coordinator.learners.learner import Aggregate, Context
from participant.privacy.gate import Gate
from participant.privacy.snapshot import Snapshot
from participant.work import perform
from shared.accounting import Cost
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.schema import Schema


def play(stage, columns, records, tamper=lambda reading: reading, **options):
    """Returns the stage's result, its context, and the cost of all that it asked for."""
    schema = Schema(label="fraud", columns=columns)
    terms = Terms(run="0" * 16, agreed_schema=schema, options=RunOptions(**options), banks=("bank",))
    context, snapshot = Context(terms, terms.banks), Snapshot(records, b"secret")
    steps, aggregate, own, cost = stage(context), None, None, Cost()
    random = np.random.default_rng(0)
    while True:
        try:
            work = steps.send(aggregate).work
        except StopIteration as end:
            return end.value, context, cost
        cost += work.cost(terms)
        gate = Gate(snapshot, terms, work.cost(terms))
        gate._random = random  # seeded, so that no test fails by chance
        sums = perform(work, gate, terms, own)
        own = own or work.counts_in(sums, terms)
        reading = tamper(work.read(sums, own, terms))
        aggregate = Aggregate(reading.size, reading.sums, {"bank": reading})
