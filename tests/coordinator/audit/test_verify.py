"""An honest database verifies at every moment, and verifying leaves no mark on it."""

import os
import subprocess
import sys

import numpy as np
import psycopg
import pytest

from coordinator.audit.deviation import TOLERANCE, deviation
from coordinator.audit.log import record
from coordinator.audit.verdict import Verdict
from coordinator.audit.verify import verify_database
from shared.accounting import epsilon_of
from shared.errors import StorageError
from shared.protocol.task import Release
from tests.coordinator.audit.eventful import found, masked_run, reviewed_run, troubled_run


def assert_verifies(group):
    assert verify_database(group.location).faults == []


def test_a_whole_history_verifies_and_every_version_is_reproduced(lived, copy):
    receipts = [receipt for name in lived.names for receipt in lived.bank(name).ledger.receipts()]
    verdict = verify_database(lived.location, lived.signer.public_key, receipts)
    assert verdict.faults == []
    assert verdict.largest_deviation == 0
    assert verdict.checked.model_dump() == {
        "events": copy.one("SELECT count(*) FROM audit_events")[0],
        "receipts": len(receipts),
        "runs": len(lived.runs),
        "releases": copy.one("SELECT count(body) FROM contributions")[0],
        "rounds": copy.one("SELECT count(*) FROM audit_events WHERE kind IN ('round.aggregated', 'round.abandoned')")[
            0
        ],
        "versions": copy.one("SELECT count(*) FROM versions")[0],
    }


def test_each_recomputed_epsilon_is_the_one_in_the_banks_own_ledger(lived):
    spent = [it for it in verify_database(lived.location).spent if it.epsilon]
    assert len(spent) >= 20
    for it in spent:
        charged = lived.bank(it.bank).ledger.run_cost(it.run).mu2
        if (it.run, it.bank) in ((lived.runs["troubled_run"], "bank-1"), (lived.runs["troubled_run"], "bank-2")):
            continue  # the story sends things that these two ledgers never charged, or charged and never sent
        assert it.epsilon == pytest.approx(epsilon_of(charged, 1e-6))


@pytest.mark.parametrize("story", [troubled_run, reviewed_run, masked_run])
def test_a_run_verifies_while_it_is_under_way(story, tmp_path):
    with found(tmp_path) as group:
        story(group, lambda: assert_verifies(group))
        assert_verifies(group)


def test_a_round_that_has_closed_but_is_not_yet_settled_verifies(tmp_path):
    with found(tmp_path) as group:
        group.submit(secure_aggregation=True)
        group.until("training")
        group.step()
        group.links["bank-0"].send_release(group.bank("bank-0").decline(group.task("bank-0"), StorageError("no")))
        assert group.rounds()[-1].state == "closed"
        assert "waived" in {it.state for it in group.contributions()}
        assert_verifies(group)


def test_postgresql_verifies_and_shows_tampering(tmp_path, postgres_url):
    with found(tmp_path, postgres_url) as group:
        reviewed_run(group, lambda: None)
        assert_verifies(group)
    with psycopg.connect(postgres_url, autocommit=True) as administrator:
        administrator.execute("UPDATE contributions SET weight = 0.9 WHERE id = 12")
        assert [fault.row.split(",")[0] for fault in verify_database(postgres_url).faults] == ["contributions"]
        administrator.execute("DROP TRIGGER audit_events_append_only ON audit_events")
        administrator.execute("DELETE FROM audit_events WHERE sequence = 30")
        assert [(fault.problem, fault.event) for fault in verify_database(postgres_url).faults] == [("removed", 30)]


def test_another_processors_arithmetic_still_verifies(lived):
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}
    code = f"from coordinator.audit.verify import *; print(verify_database({str(lived.location)!r}).model_dump_json())"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | older, capture_output=True, check=True)
    verdict = Verdict.model_validate_json(done.stdout)
    assert verdict.faults == []
    assert verdict.largest_deviation < TOLERANCE / 100


@pytest.mark.parametrize(
    ("replayed", "is_close"),
    [([100.0, 1e-9 + 1e-12], True), ([100.001, 1e-9], False), ([100.0, np.nan], False), ([100.0], False)],
)
def test_rounding_is_allowed_for_and_nothing_more(replayed, is_close):
    def release(values):
        return Release(run="0" * 16, round=1, task_hash="0" * 64, bank="a", sums={"gradient": np.array(values)})

    size, path = deviation(release([100.0, 1e-9]), release(replayed))
    assert (size <= TOLERANCE, path) == (is_close, "sums.gradient")


def test_a_clock_that_is_set_back_neither_reorders_times_nor_fails_verification(tmp_path):
    with found(tmp_path) as group:
        with group.database.write() as transaction:
            transaction.now += 3600
            ahead = record(transaction, "database.restored")["at"]
        group.submit()
        group.step()
        assert {event.at for event in group.events("round.opened")} == {ahead}
        assert all(event.details["clock"] < ahead for event in group.events("round.opened"))
        assert_verifies(group)


def test_verifying_changes_and_leaves_no_file(copy):
    copy.close()
    before = {path.name: path.read_bytes() for path in copy.path.parent.iterdir()}
    assert verify_database(copy.path).ok
    assert {path.name: path.read_bytes() for path in copy.path.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("content", "words"), [(None, "no database"), (b"", "not a fedvigil"), (b"a,b\n" * 99, "not a database")]
)
def test_what_is_no_database_is_refused_and_not_made_one(tmp_path, content, words):
    path = tmp_path / "other.db"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(StorageError, match=words):
        verify_database(path)
    assert [it.read_bytes() for it in tmp_path.iterdir()] == ([] if content is None else [content])
