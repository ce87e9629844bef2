"""Bring a database to today's tables."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from coordinator.database.tables import APPEND_ONLY, metadata
from shared.errors import StorageError
from shared.version import __version__

HEAD = "0001"


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def migrate(connection: Connection) -> None:
    """Alembic is slow to import, so a new database is made directly. A test holds the two ways equal."""
    revision = stored_revision(connection)
    if revision is None:
        metadata.create_all(connection, checkfirst=False)
        for statement in APPEND_ONLY[connection.dialect.name]:
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
        connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{HEAD}')")
    elif revision > HEAD:
        raise StorageError(
            f"the database has format {revision}, and fedvigil {__version__} reads up to {HEAD}; upgrade fedvigil"
        )
    elif revision < HEAD:
        upgrade(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, HEAD)
