"""Open a coordinator's database for an auditor: it is never created or changed, and may be in use."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import exc

from coordinator.database.connection import Database
from coordinator.database.migrate import HEAD, stored_revision
from shared.errors import StorageError
from shared.version import __version__


@contextmanager
def open_to_read(location: str | Path) -> Iterator[Database]:
    with closing(Database(location)) as database:
        try:
            with database.read() as connection:
                _check_format(stored_revision(connection))
            yield database
        except exc.DatabaseError as error:
            raise StorageError(
                f"the database cannot be read ({error.orig}); is it a coordinator's, and whole?"
            ) from error


def _check_format(revision: str | None) -> None:
    if revision is None:
        raise StorageError("the database is not a fedvigil coordinator's; name its coordinator.db or its URL")
    if revision != HEAD:
        raise StorageError(
            f"the database has format {revision}, and fedvigil {__version__} audits format {HEAD}; "
            "use the release of fedvigil that wrote it"
        )
