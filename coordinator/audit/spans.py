"""Page through a span of time. Times never run backwards in the log, so a span is a range of keys in an index."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select

from coordinator.audit.log import timestamp
from coordinator.audit.selection import Selection
from coordinator.database.paging import page
from coordinator.database.tables import AnyRow, AnySelect, audit_events, versions
from coordinator.views import Page


def log_length(connection: Connection) -> int:
    return int(connection.scalar(select(func.max(audit_events.c.sequence))) or 0)


def first_event_from(connection: Connection, moment: datetime) -> int:
    at, sequence = audit_events.c["at", "sequence"]
    first = connection.scalar(select(func.min(at)).where(at >= timestamp(moment.timestamp())))
    if first is None:
        return log_length(connection) + 1
    return int(min(connection.scalars(select(sequence).where(at == first))))


def first_version_from(connection: Connection, moment: datetime) -> int:
    """Versions get their ids in the order of their events."""
    made = select(*audit_events.c["run", "version"]).filter_by(kind="version.created")
    made = made.where(audit_events.c.sequence >= first_event_from(connection, moment))
    if (first := connection.execute(made.order_by(audit_events.c.sequence).limit(1)).first()) is None:
        return int(connection.scalar(select(func.max(versions.c.id))) or 0) + 1
    return int(connection.execute(select(versions.c.id).filter_by(run=first.run, number=first.version)).scalar_one())


def page_in_span[Item](
    connection: Connection,
    query: AnySelect,
    key: Any,
    chosen: Selection,
    view: Callable[[AnyRow], Item],
    first_from: Callable[[Connection, datetime], int] = first_event_from,
) -> Page[Item]:
    """The span's near end goes into the cursor: of two bounds on one side, SQLite seeks by only one."""
    low, high = (first_from(connection, moment) if moment else None for moment in (chosen.since, chosen.until))
    after = chosen.after
    if chosen.newest_first:
        after = after if high is None or 0 <= after < high else high
        far_end = None if low is None else key >= low
    else:
        after = after if low is None else max(after, low - 1)
        far_end = None if high is None else key < high
    if far_end is not None:
        # SQLite assumes that a closed range leaves few rows, and would settle for an index that fits one filter only.
        query = query.where(func.likely(far_end) if connection.dialect.name == "sqlite" else far_end)
    return page(connection, query, key, after, chosen.limit, view, chosen.newest_first)
