"""Writers that wait at the same time share a transaction."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from sqlalchemy import select

from coordinator.audit.log import record
from coordinator.database.opening import open_database
from coordinator.database.tables import audit_events
from shared.signing import Signer


def note(text, transaction):
    record(transaction, "run.note", text)
    if text == "faulty":
        raise ValueError(text)
    return transaction


@pytest.mark.parametrize(("texts", "transactions"), [("a b c", 1), ("a faulty c", 2)])
def test_each_is_written_once_and_one_fault_is_no_others(tmp_path, texts, transactions):
    with closing(open_database(tmp_path / "log.db", Signer())) as database, ThreadPoolExecutor(3) as threads:
        with database._gathering:
            calls = {text: threads.submit(database.write_with_others, partial(note, text)) for text in texts.split()}
            while len(database._jobs) < 3:
                time.sleep(0.001)
        if faulty := calls.pop("faulty", None):
            assert isinstance(faulty.exception(), ValueError)
        assert len({id(call.result()) for call in calls.values()}) == transactions
        with database.read() as connection:
            assert sorted(connection.scalars(select(audit_events.c.actor).filter_by(kind="run.note"))) == list(calls)
