import numpy as np
import pytest

from participant.privacy.snapshot import Snapshot
from participant.training.smote import synthesise
from participant.training.train import preparation_for
from shared.errors import Declined
from shared.models.encoder import Encoder
from shared.options.training import SmoteOptions
from shared.queries.counts import ReleasedCounts
from tests.participant.training.tasks import ENCODER, LEVELS, NUMBERS, Trainer, make_records, make_work

POOL = np.random.default_rng(0).normal(5, 0.1, 10 * ENCODER.width)


def ordinary(records, encoder=ENCODER, **options):
    return synthesise(encoder.design(records.values), records.labels * 1.0, encoder, SmoteOptions(**options), seed=0)


def private(records, own):
    """The training rows with and without the synthetic ones."""
    snapshot = Snapshot(records, b"secret")
    works = make_work(smote={"options": {}, "pool": POOL}), make_work()
    return [next(snapshot.deck(preparation_for(work, ReleasedCounts(*own, 0))).deal(0, 1))[0] for work in works]


@pytest.mark.parametrize(
    ("frauds", "ratio", "made"),
    [(10, None, 30), (60, None, 128), (100, None, 170), (400, None, 0), (100, 0.2, 80), (100, 1.0, 300)],
)
def test_smote_reaches_the_ratio_unless_the_cap_of_three_a_fraud_wins(frauds, ratio, made):
    assert len(ordinary(make_records(1000, frauds), ratio=ratio)) == made


@pytest.mark.parametrize(("frauds", "made", "said"), [(0, 0, "skipped"), (1, 0, "skipped"), (3, 9, "k = 2, not 5")])
def test_with_few_frauds_k_drops_or_smote_is_skipped_and_the_log_says_so(frauds, made, said, caplog):
    assert len(ordinary(make_records(frauds=frauds))) == made
    assert said in caplog.text


@pytest.mark.parametrize("terms", [NUMBERS, LEVELS, ENCODER.terms], ids=["numbers", "categories", "both"])
def test_synthetic_rows_lie_among_the_frauds_and_hold_only_real_categories(terms):
    records, encoder = make_records(), Encoder(terms=terms)
    made, frauds = ordinary(records, encoder), encoder.design(records.values[records.labels])
    assert len(made) == 68
    assert ((made >= frauds.min(axis=0)) & (made <= frauds.max(axis=0))).all()
    indicators = [term.kind == "level" for term in terms]
    assert set(map(tuple, made[:, indicators])) <= set(map(tuple, frauds[:, indicators]))


@pytest.mark.parametrize("form", ["ordinary", "private"])
def test_a_synthetic_blank_has_no_number(form):
    made = ordinary(make_records()) if form == "ordinary" else private(make_records(), (990, 10))[0].values
    is_blank = made[:, 2] > 0
    assert set(made[:, 2]) == {-0.5, 1.5}
    assert not made[is_blank, 1].any()
    assert made[~is_blank, 1].all()


@pytest.mark.parametrize("customers", [None, 50])
def test_private_smote_adds_rows_to_their_sources_unit_and_moves_them_towards_the_pool(customers):
    grown, plain = private(make_records(customers=customers), own=(990, 10))
    assert np.array_equal(grown.digests, plain.digests)
    assert np.array_equal(grown.by_unit(grown.labels), 4 * plain.by_unit(plain.labels))
    assert np.array_equal(grown.by_unit(1 - grown.labels), plain.by_unit(1 - plain.labels))
    assert grown.values[grown.labels == 1, 0].mean() > plain.values[plain.labels == 1, 0].mean() + 0.7


def test_private_smote_goes_by_released_counts_and_never_by_true_ones():
    grown, plain = private(make_records(), own=(500, 500))
    assert grown.rows == plain.rows


def test_ordinary_smote_is_declined_under_row_privacy():
    with pytest.raises(Declined, match="ordinary SMOTE"):
        Trainer(make_records()).read(make_work(smote={"options": {}}))


def test_a_bank_weighs_its_rows_and_a_share_of_its_synthetic_ones():
    work = make_work(smote={"options": {"weight": 0.4}, "pool": POOL})
    assert Trainer(make_records(), own=(990, 10)).read(work).size == pytest.approx(1000 + 0.4 * 30)
