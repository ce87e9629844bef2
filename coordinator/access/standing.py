"""Suspend and reinstate banks."""

from sqlalchemy import select, update

from coordinator.audit.log import record
from coordinator.database.connection import Transaction
from coordinator.database.tables import principals
from coordinator.runs.intake import stop_expecting
from shared.errors import Conflict, NotFound


def suspend(transaction: Transaction, actor: str, bank: str, reason: str) -> None:
    """No round asks a suspended bank. It stays connected, and keeps its place in the runs that it had joined."""
    _change(transaction, bank, "active", "suspended")
    record(transaction, "bank.suspended", actor, bank=bank, reason=reason)
    stop_expecting(transaction, bank, "the bank is suspended")


def reinstate(transaction: Transaction, actor: str, bank: str, reason: str) -> None:
    _change(transaction, bank, "suspended", "active")
    record(transaction, "bank.reinstated", actor, bank=bank, reason=reason)


def _change(transaction: Transaction, bank: str, old: str, new: str) -> None:
    status = transaction.connection.scalar(select(principals.c.status).filter_by(name=bank, role="member"))
    if status is None:
        raise NotFound(f"there is no bank {bank!r}; GET /v1/banks lists them")
    if status != old:
        raise Conflict(f"{bank!r} is {status}, and only a bank that is {old} can become {new}")
    transaction.connection.execute(update(principals).filter_by(name=bank).values(status=new))
