"""No valid task, however extreme, gets an error, a shape or a non-finite value that tells of the records."""

import numpy as np
import polars as pl
import pytest

from participant.privacy.gate import Gate
from participant.privacy.snapshot import Snapshot
from participant.tables import draft_schema, from_frame
from participant.work import perform
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank, Level, Ramp, Slope
from shared.models.flat import Network
from shared.models.linear import LinearModel
from shared.models.tree import Split, Tree
from shared.models.trees import TreeModel
from shared.protocol.train import Rebalance
from shared.queries.counts import ReleasedCounts
from shared.queries.histogram import Cells, Histogram, TermMeans
from shared.queries.moments import FraudMoments
from shared.queries.newton import Curvature, Gradient
from shared.queries.scores import ScoreHistogram
from shared.queries.trees import Cuts, LeafSums, SplitHistograms, TreeSlopes
from tests.privacy.mock_coordinator import make_terms, measure, train
from tests.privacy.neighbours import COLUMNS, SECRET, UNIT_POLICIES, make_records, odd_banks

TASKS = 8


def extreme_encoder(pick):
    def term():
        common = {"input": pick(0, 1, 2, 3), "offset": pick(-8, 0, 8), "scale": pick(1e-3, 1, 1e3)}
        place, width = pick(-1e30, 0, 1e30), pick(1e-30, 1, 1e30)
        return pick(
            Slope(centre=place, spread=width, **common),
            Ramp(start=place, width=width, **common),
            Level(code=pick(0, 1, 1000), **common),
            Blank(**common),
        )

    return Encoder(terms=[term() for _ in range(pick(1, 2, 6))], reach=pick(None, 1e-3, 1e6))


def extreme_work(seed, unit):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def weights(count):
        return random.choice([-1e6, -1, 0, 1e-300, 1, 1e6], count)

    encoder, clip, mu2 = extreme_encoder(pick), pick(1e-6, 1e6), pick(1e-14, 1e4)
    model = LinearModel(inputs=COLUMNS, encoder=encoder, weights=weights(encoder.width), intercept=pick(-1e6, 0, 1e6))
    derivative = {"model": model, "scales": random.choice([1e-6, 1e6], encoder.width + 1), "clip": clip}
    cells = [Cells(input=at, edges=pick((), (-1e308, 0, 1e308))) for at in range(4)]
    splits = [Split(leaf, pick(0, 1, 2, 3), pick(-1e308, 0, 1e308), pick(False, True)) for leaf in range(pick(0, 3))]
    trees = [Tree(splits=splits, values=weights(len(splits) + 1)) for _ in range(2)]
    forest = TreeModel(inputs=COLUMNS, base=pick(-1e6, 0, 1e6), trees=trees[: pick(0, 2)], typical=(None,) * 4)
    for query in [
        Histogram(inputs=COLUMNS, cells=cells),
        TermMeans(inputs=COLUMNS, encoder=encoder, clip=clip),
        TreeSlopes(model=forest, probes=trees, clip=clip),
        LeafSums(model=forest, probes=trees, clip=clip),
        SplitHistograms(model=forest, probes=trees, cuts=[Cuts(cells=cells)] * 2),
        Gradient(**derivative, fraud_rate=pick(None, 1e-300, 1 - 1e-16), squeeze=pick(0.1, 1)),
        Curvature(**derivative),
        ScoreHistogram(model=pick(model, forest), edges=(-1e6, 0, 1e6)),
        FraudMoments(inputs=COLUMNS, encoder=encoder),
    ]:
        yield measure(query, mu2, pick("training", "holdout", "all"))
    hidden = pick(None, (2,), (3, 1, 3, 2))
    smote = Rebalance(options={"ratio": pick(None, 1), "neighbours": pick(1, 50)}, pool=weights(encoder.width))
    yield train(
        encoder,
        hidden=hidden,
        parameters=weights(Network(encoder.width, hidden or ()).size),
        batches=pick(1, 7),
        batch_rows=pick(None, 40, 10**9),
        learning_rate=pick(1e-8, 1e4),
        stride=pick(1e-300, 1e6),
        l1=pick(0, 100),
        l2=pick(0, 100),
        class_weights=(pick(1e-7, 1e7), pick(1e-7, 1e7)),
        smote=pick(None, smote, smote),
        clip=pick(1e-6, 1e11),
        mu2=mu2,
        top_k=pick(None, 1),
        asks_within_clip=unit == "institution",
    )


@pytest.mark.parametrize("unit", UNIT_POLICIES)
def test_an_extreme_task_gets_finite_numbers_of_the_same_shape_from_any_bank(unit):
    terms, own = make_terms(unit), ReleasedCounts(80, 3, 1, is_one_unit=unit == "institution")
    banks = odd_banks(unit) | {"usual": make_records(unit, rows=90)}
    for name, records in banks.items():
        snapshot = Snapshot(records, SECRET)
        for seed in range(TASKS):
            for work in extreme_work(seed, unit):
                sums = perform(work, Gate(snapshot, terms, work.cost(terms)), terms, own)
                assert {key: len(values) for key, values in sums.items()} == work.lengths(), (name, seed)
                assert all(np.isfinite(values).all() for values in sums.values()), (name, seed)


def test_a_drafted_schema_is_the_same_for_other_values_of_the_same_kinds():
    def drafted(amounts, channels):
        frame = pl.DataFrame({"amount": amounts, "channel": channels, "fraud": [0, 1, 0]})
        return draft_schema([from_frame(frame, "a bank")], "fraud")

    assert drafted([1.5, 2.5, 9.5], ["card", "cash", "card"]) == drafted(
        [-7e8, 0.25, 3e9], ["wire", "hawala", "cheque"]
    )
