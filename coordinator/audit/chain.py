"""Check the log against itself: every event in its place, with its own hash, under the coordinator's signature."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, select

from coordinator.audit.log import GENESIS, event_hash, head_text
from coordinator.audit.verdict import Fault, Verdict, event_fault
from coordinator.database.tables import audit_events
from shared.signing import Signed

Event = Mapping[Any, Any]

FARTHEST_RENUMBERING = 10_000


def declared_key(connection: Connection) -> str | None:
    """The key that the first event names. It proves nothing until it is compared with one from elsewhere."""
    details = connection.scalar(select(audit_events.c.details).filter_by(sequence=1, kind="log.started"))
    try:
        return str(json.loads(details or "")["public_key"])
    except ValueError, KeyError, TypeError:
        return None


def check_chain(connection: Connection, verdict: Verdict) -> Iterator[Fault]:
    """Yields the first fault only: after it, nothing says what the log should have held."""
    last, previous_hash = 0, GENESIS
    in_order = select(audit_events).order_by(audit_events.c.sequence).execution_options(yield_per=2000)
    with connection.execute(in_order) as events:
        for event in events.mappings():
            if fault := _fault_in(connection, event, last + 1, previous_hash, verdict.key):
                yield fault
                return
            last, previous_hash = event["sequence"], event["hash"]
            verdict.checked.events = last
    if last:
        verdict.head = previous_hash
    else:
        yield event_fault("chain", "removed", 1, "the log is empty, so all its events were removed")


def _fault_in(connection: Connection, event: Event, place: int, previous_hash: str, key: str | None) -> Fault | None:
    found = event["sequence"]
    if found < place:
        return event_fault("chain", "inserted", found, "it was inserted: the log begins at event 1")
    if found > place or not _hashes_as(event, place):
        return _explain(connection, event, place, previous_hash)
    if not _is_signed(event, key):
        detail = "the coordinator's key did not sign it: it was changed or added, and its hash worked out again"
        return event_fault("chain", "forged", place, detail)
    if event["previous_hash"] != previous_hash:
        return event_fault(
            "chain", "rewritten", place, f"it is signed, but follows another event {place - 1} than this log's"
        )
    return None


def _explain(connection: Connection, event: Event, place: int, previous_hash: str) -> Fault:
    """An event's hash covers its sequence, so one that was moved still tells where it belongs."""
    for successor in connection.execute(select(audit_events).filter_by(previous_hash=previous_hash)).mappings():
        if successor["sequence"] != place and _hashes_as(successor, place):
            return event_fault(
                "chain", "reordered", place, f"it was reordered: it now stands at {successor['sequence']}"
            )
    if event["sequence"] > place:
        return event_fault("chain", "removed", place, f"it was removed: the log goes on at event {event['sequence']}")
    for origin in range(place + 1, place + FARTHEST_RENUMBERING):
        if _hashes_as(event, origin):
            return event_fault(
                "chain", "removed", place, f"it was removed, and event {origin} was renumbered to fill the gap"
            )
    return event_fault("chain", "changed", place, "it was changed: its content does not match its hash")


def _hashes_as(event: Event, sequence: int) -> bool:
    try:
        return bool(event_hash({**event, "sequence": sequence}) == event["hash"])
    except TypeError:  # SQLite lets any column hold bytes
        return False


def _is_signed(event: Event, key: str | None) -> bool:
    try:
        return Signed(
            body=head_text(event["sequence"], event["hash"]), key=key or "", signature=event["signature"]
        ).is_by(key)
    except ValueError:
        return False
