"""The rows of a SQL query, in batches. Nothing is ever committed."""

from collections.abc import Iterator

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from participant.tables.frames import from_columns
from participant.tables.table import Spelling, Table
from shared.errors import DataError

BATCH_ROWS = 50_000


def read_query(url: str, query: str, day_first: bool | None) -> Iterator[Table]:
    spelling, done = Spelling(".", day_first), 0
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
            names = list(result.keys())
            while (rows := result.fetchmany(BATCH_ROWS)) or not done:
                columns = list(zip(*rows, strict=True)) or [() for _ in names]
                yield from_columns(names, columns, "the query's result", spelling, first_row=done + 1)
                if not rows:
                    return
                done += len(rows)
    except (SQLAlchemyError, ImportError) as error:
        # The driver's own words, which do not repeat the URL and its password.
        cause = str(error.orig if isinstance(error, DBAPIError) else error).strip().splitlines()[0]
        raise DataError(f"The database query failed: {cause}. Check the `url` and the `query`.") from None
