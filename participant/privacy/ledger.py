"""The durable record of what a bank has released and what that cost, in μ²."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from participant.privacy.policy import Policy
from shared.accounting import Cost
from shared.errors import StaleLedger, StorageError
from shared.protocol.task import Release
from shared.protocol.terms import Terms
from shared.signing import Signed

FORMAT = 1

_NOW = "DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))"
_TABLES = f"""
BEGIN;
CREATE TABLE runs (
    run TEXT PRIMARY KEY, population TEXT NOT NULL, terms TEXT NOT NULL, secret BLOB NOT NULL,
    fingerprint TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'open', counts_round INTEGER, at TEXT NOT NULL {_NOW}
);
CREATE TABLE releases (
    sequence INTEGER PRIMARY KEY, run TEXT NOT NULL REFERENCES runs, round INTEGER NOT NULL, stage TEXT NOT NULL,
    task TEXT NOT NULL, task_hash TEXT NOT NULL UNIQUE, training_mu2 REAL NOT NULL, holdout_mu2 REAL NOT NULL,
    sharers INTEGER NOT NULL, at TEXT NOT NULL {_NOW}, signed TEXT NOT NULL, UNIQUE (run, round)
);
CREATE INDEX costs ON releases (run, training_mu2, holdout_mu2, sharers);
CREATE TABLE write_offs (sequence INTEGER PRIMARY KEY, population TEXT NOT NULL, mu2 REAL NOT NULL, at TEXT {_NOW});
CREATE TABLE policies (number INTEGER PRIMARY KEY, policy TEXT NOT NULL, at TEXT NOT NULL {_NOW});
CREATE TABLE receipts (number INTEGER PRIMARY KEY, head TEXT NOT NULL UNIQUE);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class JoinedRun:
    terms: Terms
    population: str
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)
    fingerprint: str = field(default="", repr=False)


class Ledger:
    """Any number of readers, and one writer: a second service on the same ledger could spend a budget twice."""

    def __init__(self, path: Path, *, writer: bool = True) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connections: list[sqlite3.Connection] = []
        if not writer and not path.exists():
            raise StorageError(f"there is no ledger at {path}; it is made when the participant first starts")
        try:
            with self._explained():
                self._open(writer)
        except StorageError:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            while self._connections:
                self._connections.pop().close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._database.execute(query, values).fetchall()

    def open_runs(self) -> tuple[str, ...]:
        return tuple(row["run"] for row in self.rows("SELECT run FROM runs WHERE state = 'open'"))

    def open_run(self, run: str) -> JoinedRun | None:
        for row in self.rows("SELECT * FROM runs WHERE run = ? AND state = 'open'", run):
            terms = Terms.model_validate_json(row["terms"])
            return JoinedRun(terms, row["population"], row["secret"], row["fingerprint"])
        return None

    def secret(self, run: str) -> bytes | None:
        """Also of a run that has ended: the bank's own report needs to know which units were held out."""
        return next((row["secret"] for row in self.rows("SELECT secret FROM runs WHERE run = ?", run)), None)

    def release(self, run: str, round_number: int) -> tuple[str, Signed] | None:
        """The hash of the task that was answered in that round, and the very bytes of the answer."""
        for row in self.rows("SELECT task_hash, signed FROM releases WHERE run = ? AND round = ?", run, round_number):
            return row["task_hash"], Signed.model_validate_json(row["signed"])
        return None

    def counts_release(self, run: str) -> tuple[str, Signed] | None:
        """The task that first asked for the bank's counts, and its answer."""
        query = "SELECT task, signed FROM releases JOIN runs USING (run) WHERE run = ? AND round = counts_round"
        for row in self.rows(query, run):
            return row["task"], Signed.model_validate_json(row["signed"])
        return None

    def run_cost(self, run: str) -> Cost:
        [row] = self.rows("SELECT total(training_mu2), total(holdout_mu2) FROM releases WHERE run = ?", run)
        return Cost(training=row[0], holdout=row[1])

    def lifetime_mu2(self, population: str) -> float:
        """A run costs the larger of its two totals. Runs add up, since each draws its own holdout."""
        query = """
            SELECT total(mu2) FROM (
                SELECT max(total(training_mu2), total(holdout_mu2)) AS mu2 FROM runs JOIN releases USING (run)
                WHERE population = ? GROUP BY run
                UNION ALL SELECT mu2 FROM write_offs WHERE population = ?)"""
        return float(self.rows(query, population, population)[0][0])

    def last_sequence(self) -> int:
        newest = "SELECT coalesce(max(sequence), 0) FROM"
        return int(self.rows(f"SELECT max(({newest} releases), ({newest} write_offs))")[0][0])

    def charge(
        self, release: Release, signed: Signed, task: str, stage: str, *, joins: JoinedRun | None, has_counts: bool
    ) -> None:
        """The charge and the release's bytes reach the disk together, before anything is sent."""
        with self._transaction() as write:
            if joins:
                write(
                    "INSERT INTO runs (run, population, terms, secret, fingerprint) VALUES (?, ?, ?, ?, ?)",
                    (release.run, joins.population, joins.terms.model_dump_json(), joins.secret, joins.fingerprint),
                )
            if has_counts:
                first = "UPDATE runs SET counts_round = ? WHERE run = ? AND counts_round IS NULL"
                write(first, (release.round, release.run))
            place = (release.sequence, release.run, release.round, stage, task, release.task_hash)
            price = (release.cost.training, release.cost.holdout, release.sharers)
            write(
                "INSERT INTO releases (sequence, run, round, stage, task, task_hash, training_mu2, holdout_mu2, "
                "sharers, signed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*place, *price, signed.model_dump_json()),
            )

    def end_run(self, run: str, state: str) -> None:
        self.rows("UPDATE runs SET state = ? WHERE run = ? AND state = 'open'", state[:40], run)

    def lacks(self, last: Signed) -> Release | None:
        """A release that the bank is known to have signed, if this ledger has no record of it."""
        try:
            release = Release.model_validate_json(last.body)
        except ValidationError:
            return None  # something else that the bank signed, such as a masking key
        stored = self.release(release.run, release.round)
        if release.declined or (stored and stored[1].body == last.body):
            return None
        return None if self.rows("SELECT 1 FROM write_offs WHERE sequence >= ?", release.sequence) else release

    def check(self, last: Signed) -> None:
        if lost := self.lacks(last):
            raise StaleLedger(
                f"the ledger {self.path} lacks release {lost.sequence}, which this bank signed, so it would spend "
                "budget twice; restore a newer copy, or charge the gap with `fedvigil participant catch-up`"
            )

    def write_off(self, lost: Release, population: str) -> None:
        """Catch up with a release that a restored ledger lacks: charge the gap, and leave every run that was open."""
        gap = max(lost.lifetime_mu2 - self.lifetime_mu2(population), 0.0)
        with self._transaction() as write:
            sequence = max(lost.sequence, self.last_sequence() + 1)
            write("INSERT INTO write_offs (sequence, population, mu2) VALUES (?, ?, ?)", (sequence, population, gap))
            write("UPDATE runs SET state = 'left' WHERE state = 'open'", ())

    def record_policy(self, policy: Policy) -> Policy | None:
        """Log the policy if it is new, and return the one that it replaces."""
        rows = self.rows("SELECT policy FROM policies ORDER BY number DESC LIMIT 1")
        previous = Policy.model_validate_json(rows[0]["policy"]) if rows else None
        if previous == policy:
            return None
        self.rows("INSERT INTO policies (policy) VALUES (?)", policy.model_dump_json())
        return previous

    def keep_receipt(self, head: Signed) -> None:
        with self._lock:
            # A receipt is not worth a flush of its own: the next charge carries it to the disk.
            self.rows("PRAGMA synchronous = NORMAL")
            try:
                self.rows("INSERT OR IGNORE INTO receipts (head) VALUES (?)", head.model_dump_json())
            finally:
                self.rows("PRAGMA synchronous = FULL")

    def receipts(self) -> list[Signed]:
        return [Signed.model_validate_json(row[0]) for row in self.rows("SELECT head FROM receipts ORDER BY number")]

    def _open(self, writer: bool) -> None:
        if writer:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.path.touch(mode=0o600)
            try:
                # The system frees this lock when its holder dies, however it dies.
                self._connect(self.path.with_suffix(".lock"), timeout=0).execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                raise StorageError(
                    f"another participant is using the ledger {self.path}; stop that one first"
                ) from None
        self._database = self._connect(self.path, timeout=10)
        self._database.row_factory = sqlite3.Row
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        [[found]] = self.rows("PRAGMA user_version")
        if found == 0 and writer:
            self._database.executescript(_TABLES)
        elif found != FORMAT:
            raise StorageError(f"the ledger {self.path} has format {found}, and this fedvigil reads format {FORMAT}")

    def _connect(self, path: Path, timeout: float) -> sqlite3.Connection:
        self._connections.append(sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False))
        return self._connections[-1]

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._lock, self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database.execute

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"the ledger {self.path} cannot be used ({error}); nothing is sent unrecorded"
            ) from error
