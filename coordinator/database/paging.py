"""Pages by key and not by offset, so that the millionth row is as quick to reach as the first."""

from collections.abc import Callable

from sqlalchemy import Column, Connection

from coordinator.database.tables import AnyRow, AnySelect
from coordinator.views import Page


def page[Item](
    connection: Connection,
    query: AnySelect,
    key: Column[int],
    after: int,
    limit: int,
    view: Callable[[AnyRow], Item],
    newest_first: bool = False,
) -> Page[Item]:
    if newest_first:
        query = (query.where(key < after) if after >= 0 else query).order_by(key.desc())
    else:
        query = query.where(key > after).order_by(key)
    rows = connection.execute(query.limit(limit + 1)).all()
    last_key = rows[limit - 1]._mapping[key] if len(rows) > limit else None
    return Page(items=[view(row) for row in rows[:limit]], next=last_key)
