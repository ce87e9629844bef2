import shutil
import sqlite3
from contextlib import closing

import pytest

from participant.privacy.budget import budget, charges
from participant.privacy.ledger import Ledger
from participant.privacy.snapshot import Records
from shared.accounting import epsilon_of, mu2_for
from shared.errors import StaleLedger, StorageError
from shared.protocol.exchange import Hello
from shared.version import PROTOCOL


def budget_of(group, name):
    return budget(group.bank(name).ledger, group.bank(name).policy)


def test_a_restart_changes_no_epsilon_the_total_carries_on_and_the_cap_refuses(consortium):
    group = consortium(lifetime_epsilon=1.5)
    group.submit(rounds=6, quorum=3)
    group.until("training")
    for _ in range(3):
        group.step()
    group.restart("bank-0")
    view = group.finish()
    assert view.state == "finished"
    assert budget_of(group, "bank-0").epsilon_spent == budget_of(group, "bank-1").epsilon_spent
    assert budget_of(group, "bank-0").epsilon_spent == pytest.approx(view.banks[0].privacy.epsilon)

    group.restart("bank-0", population=" Retail")
    group.submit(quorum=3)
    assert group.finish().state == "finished"
    after_two = budget_of(group, "bank-0")
    assert after_two.epsilon_spent == pytest.approx(epsilon_of(2 * mu2_for(1, 1e-6), 1e-6), rel=0.02)
    assert (len(after_two.runs), after_two.runs_left) == (2, 0)

    group.submit()
    assert "past its cap of 1.5" in group.finish().reason
    assert budget_of(group, "bank-0").epsilon_spent == after_two.epsilon_spent


def test_a_retry_after_a_restart_sends_the_same_bytes_and_is_charged_once(consortium):
    group = consortium()
    group.submit()
    group.until("training")
    task = group.task("bank-0")
    first = group.bank("bank-0").answer(task)
    charged = charges(group.bank("bank-0").ledger, 0, 100)
    group.restart("bank-0")
    assert group.bank("bank-0").answer(task) == first
    assert charges(group.bank("bank-0").ledger, 0, 100) == charged


def test_a_bank_whose_data_changed_leaves_the_run_but_row_order_is_no_change(consortium):
    group = consortium()
    group.submit()
    group.until("training")
    edited, reordered = group.records["bank-0"], group.records["bank-1"]
    edited.labels[0] ^= True
    group.records["bank-1"] = Records(reordered.values[::-1], reordered.labels[::-1])
    group.restart("bank-0")
    group.restart("bank-1")
    view = group.finish()
    assert [bank.state for bank in view.banks] == ["left", "joined", "joined"]
    assert "data was replaced" in view.banks[0].reason


def test_a_ledger_restored_from_an_old_backup_refuses_until_the_gap_is_charged(consortium, tmp_path):
    group = consortium()
    group.bank("bank-0").ledger.close()
    shutil.copy(tmp_path / "bank-0" / "ledger.db", tmp_path / "backup.db")
    group.restart("bank-0")
    group.submit()
    group.finish()
    spent = budget_of(group, "bank-0").epsilon_spent
    group.bank("bank-0").ledger.close()
    shutil.copy(tmp_path / "backup.db", tmp_path / "bank-0" / "ledger.db")
    group.restart("bank-0")
    with pytest.raises(StaleLedger, match="catch-up"):
        group.step()

    ledger = group.bank("bank-0").ledger
    last = group.links["bank-0"].hello(Hello(protocol=PROTOCOL, software="test")).last_release
    ledger.write_off(ledger.lacks(last), "retail")

    assert budget_of(group, "bank-0").epsilon_spent == pytest.approx(spent)
    group.submit(quorum=3)
    assert group.finish().state == "finished"


def test_a_ledger_has_one_writer_and_any_number_of_readers(tmp_path):
    path = tmp_path / "ledger.db"
    with closing(Ledger(path)), closing(Ledger(path, writer=False)) as reader:
        with pytest.raises(StorageError, match="another participant"):
            Ledger(path)
        assert reader.last_sequence() == 0
    assert path.stat().st_mode & 0o077 == 0


def test_a_ledger_of_a_later_format_is_not_touched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as later:
        later.execute("PRAGMA user_version = 2")
    with pytest.raises(StorageError, match="has format 2"):
        Ledger(tmp_path / "ledger.db")


def test_raising_a_cap_is_logged(consortium, caplog):
    group = consortium()
    group.restart("bank-0", lifetime_epsilon=9)
    assert "'lifetime_epsilon': 9" in caplog.text
    assert len(group.bank("bank-0").ledger.rows("SELECT * FROM policies")) == 2
