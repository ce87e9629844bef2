"""Move every run as far as it can go. The database says what is due, so any replica can carry on after a crash."""

import logging
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection, and_, bindparam, select

from coordinator.database.connection import Database, Transaction, clock
from coordinator.database.tables import AnyRow, rounds, runs
from coordinator.runs.course import Course, Outcome
from coordinator.runs.rounds import close, end_run, progress
from coordinator.runs.settlement import abandon_round, commit_round, shortfall
from coordinator.runs.stored import accepted_releases, load_round, parse_task, parse_terms
from shared.errors import RunFailed, StorageError
from shared.protocol.task import Release

log = logging.getLogger("fedvigil.coordinator")

_CURRENT = (
    select(rounds, runs.c.revision, runs.c.terms)
    .join(runs, and_(runs.c.id == rounds.c.run, runs.c.round == rounds.c.number))
    .where(runs.c.state == "running")
)
_STILL_CLOSED = _CURRENT.with_only_columns(rounds.c.approved).where(
    rounds.c.run == bindparam("run"),
    rounds.c.number == bindparam("number"),
    rounds.c.state == "closed",
    runs.c.revision == bindparam("revision"),
)


class Engine:
    """One thread at a time may use it. Its courses are only a cache of what the stored releases imply."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._courses: dict[tuple[str, int], Course] = {}

    def advance(self) -> float | None:
        """Do all that is due, and return the seconds until the next deadline."""
        while True:
            with self._database.read() as connection:
                current, now = connection.execute(_CURRENT).all(), clock(connection)
            live = {(row.run, row.revision) for row in current}
            self._courses = {key: course for key, course in self._courses.items() if key in live}
            due = [row for row in current if row.state == "closed" or row.deadline <= now]
            if not due:
                return min((row.deadline - now for row in current), default=None)
            for row in due:
                if row.state == "closed":
                    self._settle(row)
                else:
                    with self._database.write() as transaction:
                        # The deadline may have moved since it was read.
                        if load_round(transaction.connection, row.run, row.number).deadline <= transaction.now:
                            close(transaction, row.run, row.number, row.task)

    def _settle(self, closed: AnyRow) -> None:
        try:
            self._write_if_unchanged(closed, self._conclusion(closed))
        except StorageError:
            raise
        except Exception as error:
            if not isinstance(error, RunFailed):
                log.exception("run %s failed in round %d", closed.run, closed.number)
            reason = str(error) if isinstance(error, RunFailed) else f"round {closed.number} broke down: {error!r:.500}"
            self._write_if_unchanged(closed, lambda transaction: end_run(transaction, closed.run, "failed", reason))

    def _conclusion(self, closed: AnyRow) -> Callable[[Transaction], None]:
        """Aggregation is slow, so it happens before the transaction and not inside it."""
        terms = parse_terms(closed.terms)
        with self._database.read() as connection:
            releases = accepted_releases(connection, closed.run, closed.number)
            if not parse_task(closed.task).rosters and len(releases) < closed.quorum:
                return partial(_fail_short, closed=closed)
            key = closed.run, closed.revision
            course = self._courses.pop(key, None) or Course(terms)  # out of the cache until it is known to be whole
            for number in range(course.next_round, closed.number):
                replay_round(connection, course, load_round(connection, closed.run, number))
        outcome = course.outcome if course.next_round > closed.number else _feed(course, closed, releases)
        self._courses[key] = course
        conclude = abandon_round if _is_broken(closed, releases) else commit_round
        return partial(conclude, terms=terms, closed=closed, outcome=outcome)

    def _write_if_unchanged(self, closed: AnyRow, write: Callable[[Transaction], None]) -> None:
        """Another replica, a reviewer or a cancellation may have got there first."""
        with self._database.write() as transaction:
            seen = {"run": closed.run, "number": closed.number, "revision": closed.revision}
            if transaction.connection.scalar(_STILL_CLOSED, seen) == closed.approved:
                write(transaction)


def replay_round(connection: Connection, course: Course, stored: AnyRow) -> Outcome:
    """Take a course through one stored round, exactly as the engine first did."""
    return _feed(course, stored, accepted_releases(connection, stored.run, stored.number))


def _feed(course: Course, stored: AnyRow, releases: dict[str, Release]) -> Outcome:
    task = parse_task(stored.task)
    return course.abandon(task, stored.keys_out) if _is_broken(stored, releases) else course.absorb(task, releases)


def _is_broken(stored: AnyRow, releases: dict[str, Release]) -> bool:
    """With one part of a secure sum missing, its masks do not cancel."""
    return len(releases) < sum(map(len, parse_task(stored.task).rosters))


def _fail_short(transaction: Transaction, closed: AnyRow) -> None:
    end_run(transaction, closed.run, "failed", shortfall(closed, progress(transaction, closed.run, closed.number)))
