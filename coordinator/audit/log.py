"""Append to the audit log. Each event holds the hash of the one before it, and is signed."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import insert, select

from coordinator.database.connection import Transaction
from coordinator.database.tables import audit_events
from shared.protocol.exchange import Head
from shared.signing import digest

COORDINATOR = "coordinator"  # the actor of whatever no person or bank did
GENESIS = "0" * 64
HASHED = ("sequence", "at", "kind", "actor", "run", "round", "bank", "version", "details", "previous_hash")

_LAST = select(*audit_events.c["sequence", "hash", "at"]).order_by(audit_events.c.sequence.desc()).limit(1)
_APPEND = insert(audit_events)


def event_hash(event: Mapping[Any, Any]) -> str:
    return digest(json.dumps([event[name] for name in HASHED], separators=(",", ":")))


def head_text(sequence: int, hash_: str) -> str:
    """What an event's signature covers. A bank's receipt is this text and that signature."""
    return Head(sequence=sequence, hash=hash_).model_dump_json()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def record(
    transaction: Transaction,
    kind: str,
    actor: str = COORDINATOR,
    *,
    run: str | None = None,
    round: int | None = None,
    bank: str | None = None,
    version: int | None = None,
    **details: object,
) -> dict[str, Any]:
    """The event commits with the change that it describes, or neither does."""
    now = timestamp(transaction.now)
    known = transaction.head and (*transaction.head, now)
    sequence, previous_hash, previous_at = known or transaction.connection.execute(_LAST).first() or (0, GENESIS, now)
    # Times never run backwards, so that a span of time is a span of the log. A clock that was set back is noted.
    is_behind = now < previous_at
    if is_behind:
        details["clock"] = now
    event: dict[str, Any] = {
        "sequence": sequence + 1,
        "at": max(now, previous_at),
        "kind": kind,
        "actor": actor,
        "run": run,
        "round": round,
        "bank": bank,
        "version": version,
        "details": json.dumps(details, separators=(",", ":"), allow_nan=False),
        "previous_hash": previous_hash,
    }
    event["hash"] = event_hash(event)
    head = event["sequence"], event["hash"]
    event["signature"] = transaction.signer.sign(head_text(*head)).signature
    transaction.head = None if is_behind else head
    transaction.connection.execute(_APPEND, event)
    return event
