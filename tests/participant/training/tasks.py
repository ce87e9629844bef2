"""A small bank with every kind of column, and *Train* work for it."""

import numpy as np

from participant.privacy.gate import Gate
from participant.privacy.snapshot import Records, Snapshot
from participant.work import perform
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank, Level, Slope
from shared.models.flat import Network
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.protocol.train import Train
from shared.queries.counts import ReleasedCounts
from shared.schema import Schema
from tests.participant.queries.hostile import COLUMNS

NUMBERS = (Slope(input=0, centre=0, spread=1), Slope(input=1, centre=0, spread=1))
LEVELS = tuple(Level(input=3, code=code, offset=0.25) for code in range(3))
ENCODER = Encoder(terms=(*NUMBERS, Blank(input=1, offset=0.25, scale=2), *LEVELS))


def make_records(rows=400, frauds=40, customers=None):
    random = np.random.default_rng(rows)
    values = np.column_stack([random.normal(size=(rows, 2)), *(random.integers(n, size=rows) for n in (2, 3, 64))])
    values[:frauds, 0] += 2
    values[random.random(rows) < 0.3, 1] = np.nan
    labels = np.arange(rows) < frauds
    if customers is None:
        return Records(values, labels)
    return Records(values, labels, np.arange(rows) % customers, [f"customer {number}" for number in range(customers)])


def make_work(hidden=None, **changes):
    parameters = np.random.default_rng(1).normal(0, 0.5, Network(ENCODER.width, hidden or ()).size)
    usual = {"first_epoch": 0, "epochs": 1, "batches": 1, "learning_rate": 1.0, "stride": 1e6, "clip": 1.0, "mu2": 1e4}
    return Train(inputs=COLUMNS, encoder=ENCODER, hidden=hidden, **{"parameters": parameters} | usual | changes)


class Trainer:
    """One bank's gate and records, over the tasks of a run."""

    def __init__(self, records, own=(360.0, 40.0), **options):
        schema = Schema(label="fraud", columns=COLUMNS)
        self.terms = Terms(run="0" * 16, agreed_schema=schema, options=RunOptions(**options), banks=("bank",))
        self.snapshot = Snapshot(records, b"secret")
        self.own = ReleasedCounts(*own, 0.0, options.get("privacy_unit") == "institution")

    def read(self, work, is_charged=True):
        gate = Gate(self.snapshot, self.terms, work.cost(self.terms))
        sums = perform(work, gate, self.terms, self.own)
        if is_charged:
            gate.keep()
        assert {name: len(values) for name, values in sums.items()} == work.lengths()
        assert work.fault(sums) is None
        return work.read(sums, self.own, self.terms)

    def update(self, work, **how):
        return self.read(work, **how)["update"].mean
