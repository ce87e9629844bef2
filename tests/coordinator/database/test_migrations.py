from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import exc, inspect

from coordinator.audit.log import record
from coordinator.database.connection import Database
from coordinator.database.migrate import HEAD, stored_revision, upgrade
from coordinator.database.opening import open_database
from coordinator.database.tables import metadata
from shared.errors import StorageError
from shared.signing import Signer


def migrated(location):
    database = Database(location, Signer())
    with database.write() as transaction:
        upgrade(transaction.connection)
        record(transaction, "log.started")
    return database


def made_directly(location):
    return open_database(location, Signer())


@pytest.mark.parametrize("make", [migrated, made_directly])
def test_both_ways_to_make_a_database_give_the_tables_and_an_append_only_log(database_location, make):
    with closing(make(database_location)) as database:
        with database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []
            assert stored_revision(connection) == HEAD
            for table in metadata.sorted_tables:  # Alembic does not compare primary keys
                found = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
                assert found == table.primary_key.columns.keys()
        for statement in ("UPDATE audit_events SET actor = 'other'", "DELETE FROM audit_events"):
            with pytest.raises(exc.DBAPIError, match="append-only"), database.write() as transaction:
                transaction.connection.exec_driver_sql(statement)


def test_a_database_of_a_later_format_is_refused(database_location):
    with closing(made_directly(database_location)) as database, database.write() as transaction:
        transaction.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match=r"format 9999.*upgrade fedvigil"):
        open_database(database_location, database.signer)


def test_reading_a_database_leaves_no_trace(tmp_path):
    made_directly(path := tmp_path / "a ?#.db").close()
    before = path.read_bytes()
    with closing(Database(path)) as database, database.read() as connection:
        assert stored_revision(connection) == HEAD
    with closing(Database(tmp_path / "absent.db")) as database, pytest.raises(StorageError, match="no database at"):
        database.read().__enter__()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_gives_a_plain_error(tmp_path):
    (path := tmp_path / "notes.db").write_text("minutes of the meeting\n" * 100)
    with pytest.raises(StorageError, match="not a database"):
        made_directly(path)
