"""Write down what a closed round came to, and start whatever follows it. All of it is one transaction."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from coordinator.audit.log import record
from coordinator.database.connection import Transaction
from coordinator.database.tables import AnyRow, run_banks
from coordinator.review.screening import screen
from coordinator.runs.course import Outcome
from coordinator.runs.rounds import drop_bank, end_run, move, open_step, progress, set_banks, set_contributions, set_run
from coordinator.runs.states import BY_BANK
from coordinator.runs.stored import parse_task
from coordinator.runs.versions import add_version, last_accepted, publish
from shared.errors import RunFailed
from shared.protocol.terms import Terms

# Without its answer to the offer and its counts, a bank can have no part in the rest.
LAST_ENTRY_ROUND = 1


def commit_round(transaction: Transaction, terms: Terms, closed: AnyRow, outcome: Outcome) -> None:
    run, number = terms.run, closed.number
    if not closed.approved:  # an approved round was recorded when it was held
        if number <= LAST_ENTRY_ROUND:
            _drop_failed(transaction, run, number, ("missed", "refused"))
        if number == LAST_ENTRY_ROUND:
            _drop_unasked(transaction, run, number)
        _record_aggregation(transaction, run, closed, outcome)
        if candidate := outcome.outbox.candidate:
            hits = screen(transaction.connection, terms, candidate.model, is_final=outcome.step is None)
            add_version(transaction, terms, number, candidate, hits)
            if hits:
                move(transaction, run, number, "closed", "held", **_results(outcome))
                set_run(transaction, run, state="held")
                transaction.announce("tasks")
                return
    move(transaction, run, number, "closed", "committed", **_results(outcome))
    _go_on(transaction, terms, number, outcome)


def abandon_round(transaction: Transaction, terms: Terms, closed: AnyRow, outcome: Outcome) -> None:
    """Nothing is unmasked. Whoever broke off the attempt is out, so that it cannot do so twice."""
    move(transaction, terms.run, closed.number, "closed", "abandoned")
    record(transaction, "round.abandoned", run=terms.run, round=closed.number, was_paid=closed.keys_out)
    _drop_failed(transaction, terms.run, closed.number, ("missed", "refused"))
    _go_on(transaction, terms, closed.number, outcome)


def shortfall(closed: AnyRow, rows: Sequence[AnyRow]) -> str:
    """Why a round missed its quorum, bank by bank."""
    accepted = sum(row.state == "accepted" for row in rows)
    others = "; ".join(f"{row.bank}: {row.reason}" for row in rows if row.state != "accepted")
    return f"round {closed.number} ({closed.stage}) needed {closed.quorum} banks and got {accepted}{BY_BANK}{others}"


def _go_on(transaction: Transaction, terms: Terms, number: int, outcome: Outcome) -> None:
    if outcome.step:
        try:
            open_step(transaction, terms, number + 1, outcome.step)
        except RunFailed as failure:
            end_run(transaction, terms.run, "failed", str(failure))
    elif version := last_accepted(transaction.connection, terms.run):
        publish(transaction, terms.run, version.number)
        end_run(transaction, terms.run, "finished", None)
    else:
        end_run(transaction, terms.run, "failed", "the learner ended without a model")


def _results(outcome: Outcome) -> dict[str, Any]:
    evaluations = outcome.outbox.evaluations
    return {"tolerance": outcome.tolerance, "evaluation": evaluations[-1].model_dump_json() if evaluations else None}


def _drop_failed(transaction: Transaction, run: str, number: int, states: Sequence[str]) -> None:
    for row in progress(transaction, run, number):
        if row.state in states:
            drop_bank(transaction, run, row.bank, f"round {number}: {row.reason}")


def _drop_unasked(transaction: Transaction, run: str, number: int) -> None:
    joined = transaction.connection.scalars(select(run_banks.c.bank).filter_by(run=run, state="joined"))
    for bank in sorted(set(joined).difference(row.bank for row in progress(transaction, run, number))):
        drop_bank(transaction, run, bank, f"round {number}: the bank was suspended, so it gave no counts")


def _record_aggregation(transaction: Transaction, run: str, closed: AnyRow, outcome: Outcome) -> None:
    number = closed.number
    findings = {
        bank: {"weight": finding.weight, "anomaly": finding.anomaly, "suspicion": finding.suspicion.score}
        for bank, finding in outcome.findings.items()
    }
    set_contributions(transaction, run, number, findings)
    record(transaction, "round.aggregated", run=run, round=number, tolerance=outcome.tolerance, findings=findings)
    for text in outcome.outbox.notes:
        record(transaction, "run.note", run=run, round=number, text=text)
    suspects = {bank for bank, finding in outcome.findings.items() if finding.suspicion.flagged}
    # Under masks a finding is about a whole group, and names no bank.
    if suspects and not parse_task(closed.task).rosters:
        known = transaction.connection.scalars(select(run_banks.c.bank).filter_by(run=run, flagged=True))
        newly = sorted(suspects.difference(known))
        set_banks(transaction, run, newly, flagged=True)
        for bank in newly:
            record(transaction, "bank.flagged", run=run, round=number, bank=bank, suspicion=findings[bank]["suspicion"])
