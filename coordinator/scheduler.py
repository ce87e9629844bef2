"""Keep the engine going in the background: it wakes when a round closes or a deadline falls due."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import case, select, update

from coordinator.database.connection import Database, Topic
from coordinator.database.tables import rounds, runs
from coordinator.runs.engine import Engine
from shared.errors import StorageError

log = logging.getLogger("fedvigil.coordinator")

OUTAGE_PAUSE_SECONDS = 1.0
GRACE_SECONDS = 30.0  # twice the longest pause between a bank's attempts
LONGEST_NAP_SECONDS = 10.0  # in case word from another replica was lost


@contextmanager
def scheduling(database: Database) -> Iterator[threading.Thread]:
    """Yields the engine's thread, for a health check to watch."""
    stop, wake = threading.Event(), threading.Event()

    def listen(topic: Topic) -> None:
        if topic == "rounds":
            wake.set()

    threads = [threading.Thread(target=_drive, args=(database, stop, wake), name="engine", daemon=True)]
    if database.dialect == "postgresql":
        from coordinator.database.notifications import relay_notifications

        threads.append(threading.Thread(target=relay_notifications, args=(database, stop), name="relay", daemon=True))
    database.listeners.append(listen)
    for thread in threads:
        thread.start()
    try:
        yield threads[0]
    finally:
        stop.set()
        wake.set()
        for thread in threads:
            thread.join()
        database.listeners.remove(listen)


def allow_for_outage(database: Database) -> None:
    """Banks could not deliver while the coordinator was down, so no round closes before they have had time to."""
    length = rounds.c.deadline - rounds.c.opened_at
    with database.write() as transaction:
        earliest = transaction.now + case((length < GRACE_SECONDS, length), else_=GRACE_SECONDS)
        running = rounds.c.run.in_(select(runs.c.id).filter_by(state="running"))
        overdue = update(rounds).where(running, rounds.c.state == "open", rounds.c.deadline < earliest)
        transaction.connection.execute(overdue.values(deadline=earliest))


def _drive(database: Database, stop: threading.Event, wake: threading.Event) -> None:
    engine, was_down = Engine(database), True
    while True:
        wake.clear()
        if stop.is_set():
            return
        try:
            if was_down:
                allow_for_outage(database)
            pause, was_down = engine.advance() or LONGEST_NAP_SECONDS, False
        except StorageError as outage:
            log.warning("%s", outage)
            pause, was_down = OUTAGE_PAUSE_SECONDS, True
        wake.wait(min(pause, LONGEST_NAP_SECONDS))
