"""Transactions on SQLite or PostgreSQL, and word of what they changed."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from shared.errors import SettingsError, StorageError
from shared.signing import Signer

# "tasks" wakes whoever polls; "rounds" wakes the engine.
Topic = Literal["tasks", "rounds"]
CHANNEL = "fedvigil"

_CLOCK = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400.0",
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())::float8",
}
# Every write extends one hash chain, so writers take turns, across replicas too.
# A replica that hangs or is cut off during its turn loses it after half a minute.
_TAKE_TURN = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT set_config('idle_in_transaction_session_timeout', '30s', true), "
    "pg_advisory_xact_lock(hashtext('fedvigil'))",
}
_FREEZE = {"sqlite": "BEGIN", "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"}
# Its subclasses are faults in a statement; a bare DatabaseError is SQLite's word for a damaged file.
_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, exc.DatabaseError)


def clock(connection: Connection) -> float:
    """The database's time: the one clock that all replicas share."""
    return float(connection.exec_driver_sql(_CLOCK[connection.dialect.name]).scalar_one())


@dataclass
class Transaction:
    connection: Connection
    signer: Signer
    now: float
    topics: set[Topic] = field(default_factory=set)
    head: tuple[int, str] | None = None  # the audit log's last sequence and hash, once known

    def announce(self, *topics: Topic) -> None:
        """Wake those who wait on these topics, once the transaction has committed."""
        self.topics.update(topics)


@dataclass
class _Job[T]:
    work: Callable[[Transaction], T]
    is_taken: bool = False
    results: list[T] = field(default_factory=list)  # its one result, once that is committed


class Database:
    def __init__(self, location: str | Path, signer: Signer | None = None) -> None:
        """`location` is a SQLite file or a URL. Without the key that signs audit events, it can only be read."""
        self.signer = signer
        self.engine = _create_engine(database_url(location), read_only=signer is None)
        self.dialect = self.engine.dialect.name
        self.listeners: list[Callable[[Topic], None]] = []
        self._turn = threading.Lock()  # SQLite's own way to wait for its lock is to sleep
        self._jobs: deque[_Job[Any]] = deque()
        self._gathering = threading.Lock()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if not (type(error) in _OUTAGES or getattr(error, "connection_invalidated", False)):
                raise
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise StorageError(f"the database cannot be used ({cause}); mend that and try again") from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Several reads that all see the same moment."""
        with self.read() as connection:
            connection.exec_driver_sql(_FREEZE[self.dialect])
            yield connection

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        assert self.signer, "a database that was opened without a signing key is read-only"
        with self._turn, self.read() as connection:
            connection.exec_driver_sql(_TAKE_TURN[self.dialect])
            transaction = Transaction(connection, self.signer, clock(connection))
            yield transaction
            if self.dialect == "postgresql":
                for topic in transaction.topics:
                    connection.exec_driver_sql(f"NOTIFY {CHANNEL}, '{topic}'")
            connection.commit()
        self.tell(*transaction.topics)

    def write_with_others[T](self, work: Callable[[Transaction], T]) -> T:
        """Callers that are waiting at the same time share one transaction, and so one flush to the disk.

        If it fails, each tries alone, so that one's fault is not another's. `work` must be safe to repeat.
        """
        self._jobs.append(own := _Job(work))
        with self._gathering:
            if not own.is_taken:
                jobs = [self._jobs.popleft() for _ in range(len(self._jobs))]
                for job in jobs:
                    job.is_taken = True
                with suppress(Exception):
                    with self.write() as transaction:
                        results = [job.work(transaction) for job in jobs]
                    for job, result in zip(jobs, results, strict=True):
                        job.results.append(result)
        if own.results:
            return own.results[0]
        with self.write() as transaction:
            return work(transaction)

    def tell(self, *topics: Topic) -> None:
        for topic in topics:
            for listener in self.listeners:
                listener(topic)


def database_url(location: str | Path) -> URL:
    if isinstance(location, Path) or "://" not in location:
        return URL.create("sqlite", database=str(location))
    try:
        url = make_url(location)
    except exc.ArgumentError, ValueError:
        raise SettingsError("the database URL is malformed; write postgresql://USER@HOST/NAME, or a file") from None
    if url.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise SettingsError(f"the database is {url.get_backend_name()}; fedvigil works with SQLite and PostgreSQL")
    return url if url.get_backend_name() == "sqlite" else url.set(drivername="postgresql+psycopg")


def _create_engine(url: URL, read_only: bool) -> Engine:
    options: dict[str, Any] = {"pool_size": 10, "max_overflow": 10, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        return create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10}, **options)
    if read_only:
        return create_engine(url, creator=partial(_open_to_read, Path(url.database or "")), **options)
    engine = create_engine(url, connect_args={"isolation_level": None, "timeout": 30}, **options)

    @event.listens_for(engine, "connect")
    def make_durable(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")

    return engine


def _open_to_read(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise StorageError(f"there is no database at {path}; give the coordinator's SQLite file, or a URL")
    # With no write-ahead log nobody is writing. Opened as immutable, it leaves no files and works on read-only media.
    file = path.resolve()
    mode = "mode=ro" if Path(f"{file}-wal").exists() else "mode=ro&immutable=1"
    return sqlite3.connect(
        f"{file.as_uri()}?{mode}", timeout=30, uri=True, isolation_level=None, check_same_thread=False
    )
