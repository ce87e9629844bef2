"""The principals as the log tells of them, with each bank's keys over time."""

from bisect import bisect_left
from collections import defaultdict

from sqlalchemy import Connection, select

from coordinator.audit.expected import Expected, Key, Logged, moment_of
from coordinator.database.tables import audit_events

STANDINGS = {"bank.suspended": "suspended", "bank.reinstated": "active"}


class Roll:
    def __init__(self, connection: Connection) -> None:
        self.rows: dict[Key, Expected] = defaultdict(Expected)
        self._keys: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
        kind = audit_events.c.kind
        about_principals = select(audit_events).where(kind.startswith("principal.") | kind.in_(STANDINGS))
        for row in connection.execute(about_principals.order_by(audit_events.c.sequence)):
            self._apply(Logged.of(row))

    def key_at(self, bank: str, sequence: int) -> str | None:
        keys = self._keys[bank]
        earlier = bisect_left(keys, sequence, key=lambda change: change[0])
        return keys[earlier - 1][1] if earlier else None

    def _apply(self, event: Logged) -> None:
        name = event.details.get("name", event.bank)
        row = self.rows[name,]
        if not row.values:
            row.set(event, status="active", public_key=None, created_at=moment_of(event))
        row.set(event, **event.facts("role", "status", "public_key"))
        if event.kind in STANDINGS:
            row.set(event, status=STANDINGS[event.kind])
        if "public_key" in event.details:
            self._keys[name].append((event.sequence, event.details["public_key"]))
