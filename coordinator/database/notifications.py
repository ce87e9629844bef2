"""Hear what other replicas commit to a shared PostgreSQL."""

import logging
import threading
from typing import cast

import psycopg

from coordinator.database.connection import CHANNEL, Database, Topic

log = logging.getLogger("fedvigil.coordinator")


def relay_notifications(database: Database, stop: threading.Event) -> None:
    _, arguments = database.engine.dialect.create_connect_args(database.engine.url)
    while not stop.is_set():
        try:
            with psycopg.connect(**{"connect_timeout": 10, **arguments}, autocommit=True) as connection:
                connection.execute(f"LISTEN {CHANNEL}")
                database.tell("tasks", "rounds")  # anything may have happened while nobody listened
                while not stop.is_set():
                    for notification in connection.notifies(timeout=0.5):
                        database.tell(cast(Topic, notification.payload))
        except psycopg.OperationalError as error:
            log.warning("lost the database's notifications (%s); trying again", " ".join(str(error).split()))
            stop.wait(1.0)
