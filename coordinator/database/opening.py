"""Open the coordinator's database for work."""

import json
from pathlib import Path

from sqlalchemy import select

from coordinator.audit.log import record
from coordinator.database.connection import Database
from coordinator.database.migrate import migrate
from coordinator.database.tables import audit_events
from shared.errors import FedvigilError, SettingsError
from shared.signing import Signer
from shared.version import __version__


def open_database(location: str | Path, signer: Signer) -> Database:
    """Create or migrate it as needed. The log's first event names the key that signs all of them."""
    database = Database(location, signer)
    try:
        with database.write() as transaction:
            migrate(transaction.connection)
            first = transaction.connection.scalar(select(audit_events.c.details).filter_by(sequence=1))
            if first is None:
                record(transaction, "log.started", public_key=signer.public_key, software=__version__)
            elif json.loads(first)["public_key"] != signer.public_key:
                raise SettingsError("this database's audit log is signed by another key; use that coordinator's key")
    except FedvigilError:
        database.close()
        raise
    return database
