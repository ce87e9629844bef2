"""Keep the engine going in the background: it wakes when a round closes or a deadline falls due."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from coordinator.database.connection import Database, Topic
from coordinator.runs.engine import Engine
from shared.errors import StorageError

log = logging.getLogger("fedvigil.coordinator")

OUTAGE_PAUSE_SECONDS = 0.5
LONGEST_NAP_SECONDS = 10.0  # in case word from another replica was lost


@contextmanager
def scheduling(database: Database) -> Iterator[None]:
    stop, wake = threading.Event(), threading.Event()

    def listen(topic: Topic) -> None:
        if topic == "rounds":
            wake.set()

    threads = [threading.Thread(target=_drive, args=(Engine(database), stop, wake), name="engine", daemon=True)]
    if database.dialect == "postgresql":
        from coordinator.database.notifications import relay_notifications

        threads.append(threading.Thread(target=relay_notifications, args=(database, stop), name="relay", daemon=True))
    database.listeners.append(listen)
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        wake.set()
        for thread in threads:
            thread.join()
        database.listeners.remove(listen)


def _drive(engine: Engine, stop: threading.Event, wake: threading.Event) -> None:
    while True:
        wake.clear()
        if stop.is_set():
            return
        try:
            pause = engine.advance() or LONGEST_NAP_SECONDS
        except StorageError as outage:
            log.warning("%s; trying again", outage)
            pause = OUTAGE_PAUSE_SECONDS
        wake.wait(min(pause, LONGEST_NAP_SECONDS))
