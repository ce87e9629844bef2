"""A consortium to which everything happens, and ways to tamper with a copy of its database."""

import sqlite3
from contextlib import closing

import numpy as np

from coordinator.access.enrolment import rotate
from coordinator.access.principals import add_principal
from coordinator.access.standing import reinstate, revoke, suspend
from coordinator.audit.log import GENESIS, event_hash, head_text
from coordinator.review.decisions import decide
from coordinator.runs.submission import cancel_run
from coordinator.runs.versions import publish
from coordinator.views import Decision
from fedvigil.simulator.direct_link import DirectLink
from shared.protocol.access import Claim, Rotation, new_token
from shared.signing import Signer, digest
from tests.consortium import Consortium

POLICY = {"allow_shared_noise": True, "allow_no_privacy": True, "run_epsilon": 8, "lifetime_epsilon": 1000}
# The data has the opposite sign, and at this ε no noise hides that.
HOLDING = {"epsilon": 8, "rounds": 2, "review": {"rules": [{"feature": "amount", "sign": "negative"}]}}


def found(folder, location=None):
    return Consortium(folder, 5, location, **POLICY)


def write(group, change, *arguments):
    with group.database.write() as transaction:
        return change(transaction, *arguments)


def hold(group):
    """Play on until a version is held, and return its number."""
    assert group.finish().state == "held"
    return group.versions()[-1].number


def review(group, verdict, bank=None):
    decision = Decision(verdict=verdict, bank=bank, reason="as the test says")
    write(group, decide, "operator", group.run, group.versions()[-1].number, decision)


def rotate_key(group, name):
    old, new, token = group.signers[name], Signer(), new_token()
    claim = Claim(bank=name, public_key=new.public_key, token_hash=digest(token)).model_dump_json()
    write(group, rotate, group.tokens[name], Rotation(claim=new.sign(claim), endorsement=old.sign(claim)))
    group.signers[name], group.tokens[name], group.links[name] = new, token, DirectLink(group.database, token)
    group.restart(name)


def troubled_run(group, look):
    """A release that is not finite, a late one, a malformed one, a stray one, and a bank that is suspended."""
    group.submit(rounds=3)
    group.until("training")
    broken = group.forge("bank-0", sums=lambda release: {name: it * np.nan for name, it in release.sums.items()})
    late = group.forge("bank-1")
    group.links["bank-0"].send_release(broken)
    group.step("bank-0", "bank-1")
    look()
    group.pass_deadline()
    group.links["bank-1"].send_release(late)
    group.links["bank-1"].send_release(group.forge("bank-1", run="f" * 16))
    malformed = f'{{"run":"{group.run}","round":{group.view().round},"sums":7}}'
    group.links["bank-2"].send_release(group.signers["bank-2"].sign(malformed))
    write(group, suspend, "operator", "bank-3", "under inquiry")
    look()
    write(group, reinstate, "operator", "bank-3", "cleared")
    assert group.finish().state == "finished"


def reviewed_run(group, look):
    group.submit(**HOLDING)
    hold(group)
    look()
    review(group, "exclude", "bank-4")
    look()
    while group.finish().state == "held":
        review(group, "approve")
        look()
    assert group.view().state == "finished"


def masked_run(group, look):
    """One bank drops out of a secure sum after the keys went out, and the attempt is abandoned."""
    group.submit(secure_aggregation=True, rounds=2)
    group.until("training")
    group.step()
    group.step("bank-4")
    look()
    assert group.finish("bank-4").state == "finished"
    assert group.events("round.abandoned")


def rejected_run(group, look):
    group.submit(**HOLDING)
    hold(group)
    review(group, "reject")


def cancelled_run(group, look):
    """A release arrives after the end."""
    group.submit(privacy=False)
    group.step()
    late = group.forge("bank-0")
    write(group, cancel_run, "operator", group.run)
    group.links["bank-0"].send_release(late)


def failed_run(group, look):
    """The banks' policies turn the offer down."""
    group.submit(epsilon=50)
    assert group.finish().state == "failed"


STORIES = (troubled_run, reviewed_run, masked_run, rejected_run, cancelled_run, failed_run)


def live_through(group):
    """Every story, then a change of key, one more run, a rollback and a revocation. Returns the runs by story."""
    runs = {}
    for story in STORIES:
        story(group, lambda: None)
        runs[story.__name__] = group.run
    group.old_signer = group.signers["bank-0"]
    rotate_key(group, "bank-0")
    runs["plain_run"] = group.submit(rounds=1)
    while group.finish().state == "held":
        review(group, "approve")
    write(group, publish, runs["troubled_run"], 2, "operator", "rolled back")
    for role in ("auditor", "reviewer"):
        group.tokens[role] = write(group, add_principal, "operator", role, role)
    write(group, add_principal, "operator", "former", "auditor")
    write(group, revoke, "operator", "former", "moved on")
    return runs


class Copy:
    """A copy of a SQLite database in the hands of its administrator, who can drop the triggers."""

    def __init__(self, original, path):
        self.path = path
        self.sql = sqlite3.connect(path, isolation_level=None)
        with closing(sqlite3.connect(original)) as source:
            source.backup(self.sql)
        self.sql.row_factory = sqlite3.Row
        self.sql.executescript(
            "PRAGMA synchronous = OFF; DROP TRIGGER audit_events_no_update; DROP TRIGGER audit_events_no_delete"
        )

    def close(self):
        self.sql.close()

    def one(self, query, *values):
        return self.sql.execute(query, values).fetchone()

    def reseal(self, signer=None):
        """Work out the whole chain again; with a signer, sign it too."""
        previous = GENESIS
        for row in self.sql.execute("SELECT * FROM audit_events ORDER BY sequence").fetchall():
            hash_ = event_hash({**row, "previous_hash": previous})
            signature = signer.sign(head_text(row["sequence"], hash_)).signature if signer else row["signature"]
            change = "UPDATE audit_events SET previous_hash = ?, hash = ?, signature = ? WHERE sequence = ?"
            self.one(change, previous, hash_, signature, row["sequence"])
            previous = hash_
