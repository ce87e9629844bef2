"""A reviewer's word on a held version."""

from sqlalchemy import update

from coordinator.audit.log import record
from coordinator.database.connection import Transaction
from coordinator.database.tables import versions
from coordinator.runs.rounds import drop_bank, end_run, move, progress, set_contributions, set_run
from coordinator.runs.stored import load_round, load_run, parse_task
from coordinator.runs.versions import load_version
from coordinator.views import Decision
from shared.errors import Conflict, Invalid


def decide(transaction: Transaction, actor: str, run: str, number: int, decision: Decision) -> None:
    version = load_version(transaction.connection, run, number)
    if version.state != "held":
        raise Conflict(f"version {number} of run {run} is {version.state}; only a held version awaits a decision")
    is_approved = decision.verdict == "approve"
    state = "accepted" if is_approved else "rejected"
    transaction.connection.execute(update(versions).filter_by(id=version.id).values(state=state))
    record(
        transaction,
        "review.decided",
        actor,
        run=run,
        round=version.round,
        bank=decision.bank,
        version=number,
        verdict=decision.verdict,
        reason=decision.reason,
    )
    if decision.verdict == "reject":
        end_run(transaction, run, "cancelled", f"{actor} rejected version {number}: {decision.reason}", actor)
        return
    if decision.bank:
        _exclude(transaction, actor, run, version.round, decision.bank)
    move(transaction, run, version.round, "held", "closed", approved=is_approved)
    set_run(transaction, run, state="running")
    transaction.announce("rounds", "tasks")


def _exclude(transaction: Transaction, actor: str, run: str, number: int, bank: str) -> None:
    """Set a bank's release aside. The engine then aggregates the others' again, which asks nothing of any bank."""
    held = load_round(transaction.connection, run, number)
    accepted = {row.bank for row in progress(transaction, run, number) if row.state == "accepted"}
    if bank not in accepted:
        raise Invalid(f"{bank!r} has no accepted release in round {number}; those that have are {sorted(accepted)}")
    if parse_task(held.task).rosters:
        raise Conflict("the round was masked, so one bank's part cannot be taken out; approve or reject the version")
    if len(accepted) <= held.quorum:
        raise Conflict(f"without {bank!r}, round {number} would lack its quorum of {held.quorum}; reject the version")
    reason = f"excluded by {actor}"
    excluded = {"state": "excluded", "reason": reason, "weight": 0.0}
    set_contributions(transaction, run, number, {bank: excluded})
    drop_bank(transaction, run, bank, reason, actor)
    set_run(transaction, run, revision=load_run(transaction.connection, run).revision + 1)
