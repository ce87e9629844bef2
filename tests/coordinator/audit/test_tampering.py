"""Each kind of tampering is caught and named: by an administrator without the key, and by a coordinator with it."""

import json

import pytest

from coordinator.audit.log import HASHED
from coordinator.audit.verify import verify_database
from coordinator.database import tables
from coordinator.runs.versions import publish
from shared.errors import SettingsError
from shared.models.file import ModelFile
from shared.protocol.task import Release
from shared.signing import Signer, digest
from tests.coordinator.audit.eventful import Copy

# Bookkeeping that no event speaks of, and that bears on no model, ε or decision.
UNCOVERED = {
    "principals": {"token_hash", "last_seen"},
    "runs": {"number"},
    "run_banks": {"absent"},
    "rounds": {"deadline", "keys_out"},
    "contributions": {"id", "key_share"},
    "versions": {"id"},
}


def first_fault(copy, *arguments):
    faults = verify_database(copy.path, *arguments).faults
    assert faults, "the tampering went unnoticed"
    return faults[0]


def named(fault):
    return fault.problem, fault.event


def receipts_of(lived, bank="bank-2"):
    return lived.bank(bank).ledger.receipts()


def other(value):
    return "x" if value is None else f"{value} " if isinstance(value, str) else value + 1000


@pytest.mark.parametrize("column", [*HASHED[1:], "hash", "signature"])
def test_a_changed_event_is_named(copy, column):
    [value] = copy.one(f"SELECT {column} FROM audit_events WHERE sequence = 40")
    copy.one(f"UPDATE audit_events SET {column} = ? WHERE sequence IN (40, 90)", other(value))
    assert named(first_fault(copy)) == ("forged" if column == "signature" else "changed", 40)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("UPDATE audit_events SET details = x'ff00' WHERE sequence = 9", ("changed", 9)),
        ("UPDATE audit_events SET details = '[]' WHERE sequence = 1", ("changed", 1)),
        ("DELETE FROM audit_events WHERE sequence IN (40, 41, 90)", ("removed", 40)),
        ("DELETE FROM audit_events WHERE sequence = 1", ("removed", 1)),
        ("DELETE FROM audit_events", ("removed", 1)),
        ("DELETE FROM audit_events WHERE sequence > 100", ("truncated", 101)),
        ("UPDATE audit_events SET sequence = 99999 WHERE sequence = 40", ("reordered", 40)),
        ("UPDATE audit_events SET sequence = 0 WHERE sequence = 40", ("inserted", 0)),
        (
            "UPDATE audit_events SET sequence = -sequence WHERE sequence IN (40, 47);"
            "UPDATE audit_events SET sequence = 87 + sequence WHERE sequence < 0",
            ("reordered", 40),
        ),
        (
            "DELETE FROM audit_events WHERE sequence = 40;"
            "UPDATE audit_events SET sequence = -sequence WHERE sequence > 40;"
            "UPDATE audit_events SET sequence = -sequence - 1 WHERE sequence < 0",
            ("removed", 40),
        ),
    ],
)
def test_the_first_event_out_of_place_is_named(copy, script, expected):
    copy.sql.executescript(script)
    assert named(first_fault(copy)) == expected


def test_cutting_off_even_one_event_contradicts_the_tables(copy):
    copy.one("DELETE FROM audit_events WHERE sequence = (SELECT max(sequence) FROM audit_events)")
    assert first_fault(copy).row == "principals, name 'former'"


def test_hashing_the_chain_again_does_not_help_without_the_key(copy):
    copy.one("UPDATE audit_events SET actor = 'someone' WHERE sequence = 40")
    copy.reseal()
    assert named(first_fault(copy)) == ("forged", 40)


@pytest.mark.parametrize("table", UNCOVERED)
def test_a_change_to_any_column_of_a_side_table_is_named(short, table):
    row = short.one(f"SELECT rowid AS place, * FROM {table} ORDER BY rowid DESC")
    for column in {*tables.metadata.tables[table].c.keys()} - UNCOVERED[table]:
        change = f'UPDATE {table} SET "{column}" = ? WHERE rowid = ?'
        short.one(change, "{}" if column == "evaluation" else other(row[column]), row["place"])
        assert any(fault.row.startswith(f"{table}, ") for fault in verify_database(short.path).faults), column
        short.one(change, row[column], row["place"])
    assert verify_database(short.path).ok


@pytest.mark.parametrize("table", UNCOVERED)
def test_a_removed_side_row_is_named(short, table):
    short.one(f"DELETE FROM {table} WHERE rowid = 1")
    fault = first_fault(short)
    assert (fault.problem, fault.row.split(",")[0]) == ("removed", table)


def test_decisions_rewritten_in_the_tables_are_each_named_in_the_order_of_the_log(copy):
    copy.sql.executescript("""
        INSERT INTO principals (name, role, status, created_at) VALUES ('intruder', 'operator', 'active', 1);
        UPDATE versions SET state = 'accepted' WHERE id = (SELECT max(id) FROM versions WHERE state = 'rejected');
        UPDATE rounds SET keys_out = 0 WHERE state = 'abandoned' AND keys_out;
        UPDATE contributions SET state = 'accepted' WHERE state = 'excluded';
        UPDATE versions SET hits = '[]' WHERE id = (SELECT min(id) FROM versions WHERE hits IS NOT NULL)""")
    faults = verify_database(copy.path).faults
    wanted = [
        "its hits is",
        "its state is 'accepted'",
        "its keys_out is",
        "its state is 'accepted'",
        "no event made it",
    ]
    assert [words in fault.detail for words, fault in zip(wanted, faults, strict=True)] == [True] * 5


def test_nudging_an_earlier_publication_past_the_last_one_is_caught(consortium):
    group = consortium()
    group.submit(rounds=1, review={"hold_sign_flips": False})
    group.finish()
    with group.database.write() as transaction:
        publish(transaction, group.run, 1)
        publish(transaction, group.run, 2)
        nudged = tables.versions.update().filter_by(number=1).values(published_at=transaction.now + 0.5)
        transaction.connection.execute(nudged)
    assert "reordered" in [fault.problem for fault in verify_database(group.location).faults]


def test_a_release_under_a_key_that_the_bank_had_given_up_is_forged(lived, copy):
    row = copy.one("SELECT * FROM contributions WHERE bank = 'bank-0' AND run = ?", lived.runs["plain_run"])
    signed = lived.old_signer.sign(row["body"])
    copy.one("UPDATE contributions SET key = ?, signature = ? WHERE id = ?", signed.key, signed.signature, row["id"])
    assert named(first_fault(copy)) == ("forged", row["event"])


def test_a_log_signed_anew_by_another_key_fails_on_the_pinned_key_and_on_receipts(lived, copy):
    usurper = Signer()
    change = "UPDATE audit_events SET details = replace(details, ?, ?) WHERE sequence = 1"
    copy.one(change, lived.signer.public_key, usurper.public_key)
    copy.reseal(usurper)
    assert named(first_fault(copy, lived.signer.public_key)) == ("rewritten", 1)
    assert named(first_fault(copy, None, receipts_of(lived))) == ("rewritten", 1)


def test_only_receipts_expose_a_log_that_its_coordinator_rewrote(lived, copy):
    [stray] = copy.one("SELECT sequence FROM audit_events WHERE kind = 'release.stray'")
    copy.one("UPDATE audit_events SET actor = 'bank-3', bank = 'bank-3' WHERE sequence = ?", stray)
    copy.reseal(lived.signer)
    assert verify_database(copy.path, lived.signer.public_key).ok
    vouched = [json.loads(receipt.body)["sequence"] for receipt in receipts_of(lived)]
    fault = first_fault(copy, None, receipts_of(lived))
    assert named(fault) == ("rewritten", max(sequence for sequence in vouched if sequence < stray) + 1)


def test_only_receipts_expose_a_database_that_was_wound_back_whole(consortium, tmp_path):

    group = consortium()
    group.submit()
    group.step()
    Copy(group.location, backup := tmp_path / "backup.db").close()
    group.step()
    earlier = verify_database(backup)
    assert earlier.ok
    [fault] = verify_database(backup, None, receipts_of(group)).faults
    assert named(fault) == ("truncated", earlier.checked.events + 1)


def test_a_receipt_that_the_coordinator_never_signed_accuses_nobody(lived):
    receipt = receipts_of(lived)[0]
    invented = receipt.model_copy(update={"body": json.dumps({"sequence": 10**6, "hash": "0" * 64})})
    with pytest.raises(SettingsError, match="damaged"):
        verify_database(lived.location, None, [invented])


def swap(copy, lived, table, column, where, new_text):
    """As a coordinator with its key can: replace a text, and its hash in every table and event."""
    [old_text] = copy.one(f"SELECT {column} FROM {table} WHERE {where}")
    copy.one(f"UPDATE {table} SET {column} = ? WHERE {where}", new_text)
    for place, field in (("audit_events", "details"), ("versions", "file_hash"), ("rounds", "task_hash")):
        copy.one(f"UPDATE {place} SET {field} = replace({field}, ?, ?)", digest(old_text), digest(new_text))
    copy.reseal(lived.signer)


@pytest.mark.parametrize(
    ("state", "part", "field", "check"),
    [
        ("accepted", "model", "intercept", "replay"),
        ("rejected", "model", "intercept", "replay"),
        ("accepted", "privacy", "epsilon", "epsilon"),
    ],
)
def test_a_version_that_the_releases_do_not_give_is_caught_though_properly_signed(
    lived, copy, state, part, field, check
):
    row = copy.one("SELECT * FROM versions WHERE state = ?", state)
    document = json.loads(row["file"])
    document[part][field] *= 0.999
    swap(copy, lived, "versions", "file", f"id = {row['id']}", ModelFile(**document).text(lived.signer))
    fault = first_fault(copy)
    assert (fault.check, fault.row) == (check, f"versions, run {row['run']!r}, number {row['number']}")
    assert field in fault.detail


def test_a_coordinator_cannot_put_words_in_a_banks_mouth(one_run, short):
    row = short.one("SELECT * FROM contributions WHERE round = 1 AND state = 'accepted'")
    release = Release.model_validate_json(row["body"])
    doubled = release.model_copy(update={"sums": {name: 2 * values for name, values in release.sums.items()}})
    swap(short, one_run, "contributions", "body", f"id = {row['id']}", doubled.model_dump_json())
    assert named(first_fault(short)) == ("forged", row["event"])


def test_a_task_that_the_learner_did_not_ask_is_caught(lived, copy):
    where = f"run = '{lived.runs['masked_run']}' AND state = 'abandoned'"
    row = copy.one(f"SELECT * FROM rounds WHERE {where}")
    task = json.loads(row["task"])
    task["work"]["requests"]["gradient"]["query"]["clip"] *= 2
    # With its releases gone too, no bank's signature gives the change away.
    answers = f"run = '{row['run']}' AND round = {row['number']}"
    copy.one(f"UPDATE audit_events SET kind = 'release.missed' WHERE {answers} AND kind = 'release.accepted'")
    blanks = ", ".join(f"{name} = NULL" for name in ("received_at", "event", "sequence", "key", "signature", "body"))
    copy.one(f"UPDATE contributions SET state = 'missed', {blanks}, training_mu2 = 0, sharers = 1 WHERE {answers}")
    swap(copy, lived, "rounds", "task", where, json.dumps(task))
    fault = first_fault(copy)
    assert (fault.check, fault.row) == ("replay", f"rounds, run {row['run']!r}, number {row['number']}")
    assert "clip" in fault.detail


@pytest.mark.parametrize(
    ("column", "path", "check"),
    [("training_mu2", "$.training_mu2", "epsilon"), ("anomaly", '$.findings."bank-0".anomaly', "replay")],
)
def test_a_figure_understated_in_both_the_log_and_the_table_is_caught(one_run, short, column, path, check):
    row = short.one("SELECT * FROM contributions WHERE round = 2 AND bank = 'bank-0'")
    short.one(f"UPDATE contributions SET {column} = 0.0001 WHERE id = ?", row["id"])
    where = "sequence = ?" if check == "epsilon" else "kind = 'round.aggregated' AND round = 2 AND run = ?"
    change = f"UPDATE audit_events SET details = json_set(details, ?, 0.0001) WHERE {where}"
    short.one(change, path, row["event" if check == "epsilon" else "run"])
    short.reseal(one_run.signer)
    assert first_fault(short).check == check


def test_publishing_a_rejected_version_is_caught_though_logged(lived, copy):
    last = "(SELECT max(sequence) FROM audit_events WHERE kind = 'version.published')"
    copy.one(f"UPDATE audit_events SET run = ?, version = 1 WHERE sequence = {last}", lived.runs["rejected_run"])
    copy.reseal(lived.signer)
    assert any("published while it is rejected" in fault.detail for fault in verify_database(copy.path).faults)
