import pytest

from coordinator.review.decisions import decide
from coordinator.review.rules import find_hits
from coordinator.runs.downloads import version_file
from coordinator.runs.engine import Engine
from coordinator.runs.versions import publish
from coordinator.views import Decision
from shared.errors import Conflict, Forbidden, Invalid, NotFound
from shared.options.review import ReviewOptions
from tests.consortium import make_records

POSITIVE_NIGHTS = {"rules": [{"feature": "Night_Share", "sign": "positive"}]}


@pytest.mark.parametrize(
    ("rule", "before", "after", "checks"),
    [
        ({"sign": "positive"}, 0.1, -0.1, ["sign"]),
        ({"sign": "negative"}, 0.1, -0.1, []),
        ({"sign": "positive"}, 0.1, 0.0, []),
        ({"bound": 2}, -1.9, -2.1, ["bound"]),
        ({"largest_change": 0.5}, 0.2, 0.8, ["largest_change"]),
        ({"largest_change": 0.5}, 0.4, 0.8, []),
        ({"bound": 9}, 1.2, -1.5, ["sign_flip"]),
        ({"bound": 9}, 0.2, -0.3, []),
    ],
)
def test_each_rule_hits_what_it_should(rule, before, after, checks):
    options = ReviewOptions(rules=[{"feature": "NIGHT", **rule}])
    assert [hit.check for hit in find_hits(options, {"night": after}, [{"night": before}], ())] == checks


def test_an_approved_hit_is_raised_again_only_when_it_gets_worse():
    options = ReviewOptions(rules=[{"feature": "night", "bound": 1}])
    approved = find_hits(options, {"night": 2.0}, [], ())
    assert find_hits(options, {"night": 2.2}, [], approved) == []
    assert len(find_hits(options, {"night": 3.0}, [], approved)) == 1
    assert len(find_hits(options, {"night": -2.0}, [], approved)) == 1


@pytest.fixture
def held(consortium):
    """A large bank has taught the plain mean that night-time activity is innocent."""
    group = consortium(4, run_epsilon=8, lifetime_epsilon=8)
    group.records["bank-0"] = make_records(0, rows=40_000, slopes=(2, -4, 0))
    group.submit(aggregator="mean", epsilon=8, review=POSITIVE_NIGHTS)
    assert group.finish().state == "held"
    return group


def rule_on(group, verdict, bank=None):
    with group.database.write() as transaction:
        decision = Decision(verdict=verdict, bank=bank, reason="looked at it")
        decide(transaction, "reviewer", group.run, group.versions()[-1].number, decision)
    group.engine.advance()


def test_a_hit_holds_the_version_with_its_evidence_and_nothing_is_published(held):
    [version] = held.versions()
    assert version.state == "held"
    assert "night_share is -" in version.hits[0].evidence
    assert held.task("bank-1") is None
    with held.database.write() as transaction:
        with pytest.raises(Conflict):
            publish(transaction, held.run, version.number)
        with pytest.raises(NotFound):
            version_file(transaction.connection, held.run, None, None)
        with pytest.raises(Forbidden):
            version_file(transaction.connection, held.run, version.number, "bank-1")


def test_approving_carries_on_and_logs_who_and_why(held):
    held.engine = Engine(held.database)
    while held.finish().state == "held":
        rule_on(held, "approve")
    assert held.view().state == "finished"
    assert {version.state for version in held.versions()} == {"accepted"}
    event = held.events("review.decided")[0]
    assert (event.actor, event.version, event.details) == (
        "reviewer",
        1,
        {"verdict": "approve", "reason": "looked at it"},
    )


def test_rejecting_ends_the_run_unpublished(held):
    rule_on(held, "reject")
    view = held.view()
    assert (view.state, view.published_version) == ("cancelled", None)
    with pytest.raises(Conflict, match="only a held version"):
        rule_on(held, "approve")


def test_excluding_a_bank_aggregates_the_stored_releases_again_at_no_cost(held):
    spent = [held.bank(name).ledger.last_sequence() for name in held.names], held.view().privacy
    with pytest.raises(Invalid, match="no accepted release"):
        rule_on(held, "exclude", "nobody")

    rule_on(held, "exclude", "bank-0")

    rejected, replacement = held.versions()
    assert (rejected.state, replacement.state, replacement.round) == ("rejected", "accepted", rejected.round)
    assert held.model(replacement.number).coefficients()["night_share"] > 0
    assert ([held.bank(name).ledger.last_sequence() for name in held.names], held.view().privacy) == spent
    assert held.finish().state == "finished"
    assert held.contributions("bank-0")[-1].state == "excluded"


def test_by_default_a_result_that_reverses_the_published_model_is_held(consortium):
    group = consortium(run_epsilon=8, lifetime_epsilon=20)
    for slope in (2.5, -2.5):
        for seed, name in enumerate(group.names):
            group.records[name] = make_records(seed, slopes=(1, slope, 0))
        group.submit(epsilon=8, rounds=6)
        view = group.finish()
    assert view.state == "held"
    assert [(hit.feature, hit.check) for hit in group.versions()[-1].hits] == [("night_share", "sign_flip")]
