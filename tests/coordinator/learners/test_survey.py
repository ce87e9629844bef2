import numpy as np
import pytest

from coordinator.learners.survey import survey
from coordinator.learners.survey_terms import choose_terms, recentre
from participant.privacy.snapshot import Records
from shared.models.encoder import Encoder
from shared.schema import Column
from tests.coordinator.learners.one_bank import play

ROWS = 40_000
RANDOM = np.random.default_rng(0)
NUMBERS = {
    "amount": RANDOM.lognormal(5, 1, ROWS),
    "debt": -RANDOM.lognormal(20, 1, ROWS),
    "tiny": RANDOM.normal(0, 1e-5, ROWS),
    "seconds": 1.7e9 + RANDOM.random(ROWS) * 3e7,
    "gappy": np.where(RANDOM.random(ROWS) < 0.4, np.nan, RANDOM.normal(50, 10, ROWS)),
}
AWKWARD = {
    "constant": np.full(ROWS, 400.0),
    "year": RANDOM.integers(2021, 2024, ROWS) * 1.0,
    "rare": RANDOM.poisson(0.05, ROWS) * 1.0,
    "empty": np.full(ROWS, np.nan),
    "endless": RANDOM.choice([np.inf, -1e300], ROWS),
}
LABELS = RANDOM.random(ROWS) < 0.2


def held(numbers):
    return tuple(Column(name=name) for name in numbers), Records(np.column_stack(list(numbers.values())), LABELS)


@pytest.mark.parametrize("options", [{"epsilon": 2}, {"privacy": False}], ids=str)
def test_quantiles_are_found_at_any_magnitude_with_no_range_given(options):
    found, context, cost = play(survey, *held(NUMBERS), **options)
    for values, spread in zip(NUMBERS.values(), found.spreads, strict=True):
        known = np.sort(values[~np.isnan(values)])
        ranks = np.searchsorted(known, spread.quantiles([0.1, 0.5, 0.9])) / len(known)
        assert ranks == pytest.approx([0.1, 0.5, 0.9], abs=0.09)
        assert spread.blank == pytest.approx(np.isnan(values).mean(), abs=0.03)
    assert found.fraud_rate == pytest.approx(0.2, abs=0.01)
    if context.options.privacy:
        shares = np.array([cost.training, cost.holdout]) / context.terms.cap
        assert shares == pytest.approx([found.spent, found.holdout_spent])


def test_terms_are_centred_even_where_a_histogram_cannot_place_the_values():
    def centred(context):
        found = yield from survey(context)
        chosen, _ = yield from recentre(context, found, choose_terms(found, ramps=4))
        return Encoder(terms=tuple(each.term for each in chosen))

    columns, records = held(NUMBERS | AWKWARD)
    encoder, _, _ = play(centred, columns, records, privacy=False)
    design = encoder.design(records.values)
    assert np.abs(design.mean(axis=0)).max() < 0.05
    assert design[:, encoder.sources == [column.name for column in columns].index("year")].std(axis=0).max() > 0.5


def test_a_category_gets_terms_for_its_common_levels_and_a_boolean_gets_one():
    columns = (Column(name="country", kind="category"), Column(name="is_new", kind="boolean"))
    countries = RANDOM.choice([3, 17, 40, 41], ROWS, p=[0.5, 0.3, 0.19995, 0.00005])
    records = Records(np.column_stack([countries, RANDOM.random(ROWS) < 0.7]) * 1.0, LABELS)
    found, _, _ = play(survey, columns, records, privacy=False)
    assert [(it.term.input, it.term.code) for it in choose_terms(found, ramps=0)] == [(0, 3), (0, 17), (0, 40), (1, 1)]
