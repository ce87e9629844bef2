"""Copy a whole database as of one moment, from and to either kind. Backup and restore are both this."""

from sqlalchemy import func, insert, select

from coordinator.audit.log import record
from coordinator.audit.spans import log_length
from coordinator.database.connection import Database
from coordinator.database.migrate import HEAD, migrate, stored_revision
from coordinator.database.tables import metadata
from shared.errors import StorageError

BATCH_ROWS = 50  # a row may hold a release of several megabytes


def copy_database(source: Database, target: Database, *, as_restore: bool = False) -> int:
    """All of it or nothing, and never over other data. Returns the length of the audit log that was copied."""
    with source.snapshot() as reading, target.write() as transaction:
        writing = transaction.connection
        if (revision := stored_revision(reading)) != HEAD:
            raise StorageError(f"the database has format {revision}, not {HEAD}; use the fedvigil that wrote it")
        if stored_revision(writing) is not None:
            raise StorageError("the target database already holds a consortium; restore into an empty one")
        migrate(writing)
        for table in metadata.sorted_tables:
            rows = reading.execute(select(table), execution_options={"yield_per": BATCH_ROWS})
            for batch in rows.mappings().partitions(BATCH_ROWS):
                writing.execute(insert(table), list(map(dict, batch)))
            if target.dialect == "postgresql" and (serial := table.autoincrement_column) is not None:
                writing.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, serial.name), func.max(serial)))
                )
        events = log_length(writing)
        if as_restore:
            record(transaction, "database.restored", events=events)
    return events
