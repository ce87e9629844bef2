"""Who has access, and which banks are online."""

from sqlalchemy import Connection, select

from coordinator.access.principals import GONE
from coordinator.access.views import BankView, StaffView
from coordinator.database.connection import clock
from coordinator.database.tables import principals

ONLINE_SECONDS = 60.0  # a waiting bank is marked as seen at least every 40


def list_banks(connection: Connection, only_bank: str | None) -> list[BankView]:
    now = clock(connection)
    return [
        BankView(
            name=row.name,
            status=row.status,
            public_key=row.public_key,
            joined_at=row.created_at,
            last_seen=row.last_seen,
            online=row.status not in GONE and now - (row.last_seen or 0) < ONLINE_SECONDS,
        )
        for row in connection.execute(select(principals).filter_by(role="member").order_by(principals.c.name))
        if only_bank in (None, row.name)
    ]


def list_staff(connection: Connection) -> list[StaffView]:
    staff = select(*principals.c[tuple(StaffView.model_fields)]).where(principals.c.role != "member")
    return [StaffView(**row._asdict()) for row in connection.execute(staff.order_by(principals.c.name))]
