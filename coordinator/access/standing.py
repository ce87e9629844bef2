"""Suspend and reinstate banks, let them leave, and revoke anyone's access."""

from sqlalchemy import func, select

from coordinator.access.enrolment import withdraw
from coordinator.access.principals import GONE, change, find
from coordinator.audit.log import record
from coordinator.database.connection import Transaction
from coordinator.database.tables import principals, run_banks, runs
from coordinator.runs.intake import stop_expecting
from coordinator.runs.rounds import drop_bank
from coordinator.runs.states import LIVE
from shared.errors import Conflict, NotFound


def suspend(transaction: Transaction, actor: str, bank: str, reason: str) -> None:
    """No round asks a suspended bank. It stays connected, and keeps its place in the runs that it had joined."""
    _change(transaction, bank, "active", "suspended")
    record(transaction, "bank.suspended", actor, bank=bank, reason=reason)
    stop_expecting(transaction, bank, "the bank is suspended")


def reinstate(transaction: Transaction, actor: str, bank: str, reason: str) -> None:
    _change(transaction, bank, "suspended", "active")
    record(transaction, "bank.reinstated", actor, bank=bank, reason=reason)


def leave(transaction: Transaction, bank: str, reason: str) -> None:
    """What the bank released stays in the log and in the models."""
    change(transaction, bank, status="left", token_hash=None)
    record(transaction, "principal.left", bank, bank=bank, name=bank, status="left", reason=reason)
    _drop_from_runs(transaction, bank, bank, "the bank left the consortium")


def revoke(transaction: Transaction, actor: str, name: str, reason: str) -> None:
    """End the access of a bank or a member of staff, or withdraw an invitation."""
    known = find(transaction.connection, name)
    if was_invited := withdraw(transaction, name):
        record(transaction, "invitation.withdrawn", actor, bank=name, reason=reason)
    if known is None or known.status in GONE:
        if was_invited:
            return
        raise NotFound(f"{name!r} has no access and no invitation; GET /v1/banks and /v1/staff list who has")
    operators = select(func.count()).select_from(principals).filter_by(role="operator", status="active")
    if known.role == "operator" and transaction.connection.scalar(operators) == 1:
        raise Conflict(f"{name!r} is the only operator; add another first, or rotate the token")
    bank = name if known.role == "member" else None
    change(transaction, name, status="revoked", token_hash=None)
    record(transaction, "principal.revoked", actor, bank=bank, name=name, status="revoked", reason=reason)
    if bank:
        _drop_from_runs(transaction, actor, bank, "the bank's access was revoked")


def _drop_from_runs(transaction: Transaction, actor: str, bank: str, reason: str) -> None:
    live = select(runs.c.id).join(run_banks).where(runs.c.state.in_(LIVE), run_banks.c.state != "left")
    for run in transaction.connection.scalars(live.where(run_banks.c.bank == bank)).all():
        drop_bank(transaction, run, bank, reason, actor)
    stop_expecting(transaction, bank, reason)


def _change(transaction: Transaction, bank: str, old: str, new: str) -> None:
    status = transaction.connection.scalar(select(principals.c.status).filter_by(name=bank, role="member"))
    if status is None:
        raise NotFound(f"there is no bank {bank!r}; GET /v1/banks lists them")
    if status != old:
        raise Conflict(f"{bank!r} is {status}, and only a bank that is {old} can become {new}")
    change(transaction, bank, status=new)
