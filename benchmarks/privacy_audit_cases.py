"""Pairs of neighbouring banks, each with the task that tells them apart best."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from participant.privacy.gate import Gate
from participant.privacy.snapshot import Records, Snapshot
from participant.work import perform
from shared.arrays import Floats
from shared.mechanism import PrivacyUnit
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.linear import LinearModel
from shared.models.tree import Split, Tree
from shared.models.trees import TreeModel
from shared.options.run import RunOptions
from shared.options.training import SmoteOptions
from shared.protocol.measure import Measure, Request
from shared.protocol.task import PaidWork
from shared.protocol.terms import Terms
from shared.protocol.train import Rebalance, Train
from shared.queries.counts import Counts, ReleasedCounts
from shared.queries.newton import Curvature, Gradient
from shared.queries.registry import AnyQuery
from shared.queries.scores import ScoreHistogram
from shared.queries.trees import LeafSums
from shared.schema import Column, Schema

DELTA = 1e-6
OTHERS, CUSTOMER_ROWS = 40, 25
COLUMNS = (Column(name="amount"), Column(name="night_share"))
ENCODER = Encoder(terms=tuple(Slope(input=place, centre=0, spread=1) for place in range(2)))
MODEL = LinearModel(inputs=COLUMNS, encoder=ENCODER, weights=(0, 0), intercept=0)


@dataclass(frozen=True)
class Case:
    unit: PrivacyUnit
    work: PaidWork  # at μ² = 1

    def releases(self, epsilon: float, trials: int) -> Iterator[Floats]:
        """Trials × numbers from each of the two banks. Every release spends a whole run's budget, in a new gate."""
        options = RunOptions(epsilon=epsilon, delta=DELTA, privacy_unit=self.unit)
        terms = Terms(run="0" * 16, agreed_schema=Schema(label="fraud", columns=COLUMNS), options=options, banks=("a",))
        work = self.work.scaled(terms.cap)
        own, cost = ReleasedCounts(OTHERS, 4, noise=1, is_one_unit=self.unit == "institution"), work.cost(terms)
        for snapshot in self._snapshots():
            answers = (perform(work, Gate(snapshot, terms, cost), terms, own) for _ in range(trials))
            yield np.array([np.concatenate(list(sums.values())) for sums in answers])

    def _snapshots(self) -> list[Snapshot]:
        """With a secret that the attacker knows, and that leaves the planted unit, the only fraud, to train on."""
        for number in count():
            pair = [Snapshot(records, number.to_bytes(32)) for records in self._neighbours()]
            if any(block.labels.any() for block in pair[1].blocks("training")):
                return pair
        raise AssertionError

    def _neighbours(self) -> tuple[Records, Records]:
        others = np.random.default_rng(0).normal(size=(OTHERS, 2))
        if self.unit == "institution":  # the same rows with opposite labels, so that the two pull straight apart
            return Records(others + 100, np.zeros(OTHERS, bool)), Records(others + 100, np.ones(OTHERS, bool))
        rows = CUSTOMER_ROWS if self.unit == "customer" else 1
        values, labels = np.vstack([others, np.full((rows, 2), 1e9)]), np.arange(OTHERS + rows) >= OTHERS
        if self.unit == "row":
            return Records(others, labels[:OTHERS]), Records(values, labels)
        owners, names = np.minimum(np.arange(OTHERS + rows), OTHERS), [f"customer {n}" for n in range(OTHERS + 1)]
        return Records(others, labels[:OTHERS], owners[:OTHERS], names[:OTHERS]), Records(values, labels, owners, names)


def _measure(query: AnyQuery, times: int = 1) -> Measure:
    request = Request(query=query, part="training", mu2=1 / times)
    return Measure(requests={f"sum_{number}": request for number in range(times)})


def _train(learning_rate: float, epochs: int, smote: Rebalance | None = None) -> Train:
    return Train(
        inputs=COLUMNS,
        encoder=ENCODER,
        parameters=np.zeros(3),
        first_epoch=0,
        epochs=epochs,
        batches=1,  # the worst case: more batches add more noise to the update
        learning_rate=learning_rate,
        stride=1e6,
        smote=smote,
        clip=0.5,
        mu2=1,
    )


_GRADIENT = Gradient(model=MODEL, scales=(1, 1, 1), clip=0.5)
_NO_TREES = TreeModel(inputs=COLUMNS, base=0, trees=(), typical=(0, 0))
_STUMPS = tuple(Tree(splits=(Split(0, place, 0.0),), values=(3, 3)) for place in range(2))
_SMOTE = Rebalance(options=SmoteOptions(ratio=0.5), pool=np.full(2, 8.0))

CASES = {
    "Counts, customer": Case("customer", _measure(Counts())),
    "Gradient asked 3 times, row": Case("row", _measure(_GRADIENT, times=3)),
    "Gradient, customer": Case("customer", _measure(_GRADIENT)),
    "Gradient, institution": Case("institution", _measure(_GRADIENT)),
    "Curvature, row": Case("row", _measure(Curvature(model=MODEL, scales=(1, 1, 1), clip=0.5))),
    "Leaf sums, row": Case("row", _measure(LeafSums(model=_NO_TREES, probes=_STUMPS, clip=0.5))),
    "Score histogram, customer": Case("customer", _measure(ScoreHistogram(model=MODEL, edges=(-1,)))),
    # Small steps keep the planted unit's gradient at the clip, and pointing one way, from first to last.
    "2 local epochs with SMOTE, row": Case("row", _train(1e-3, epochs=2, smote=_SMOTE)),
    "Local update, institution": Case("institution", _train(1.0, epochs=1)),
}
