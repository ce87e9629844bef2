"""Open and close rounds, and end runs. Every move of a round is a compare-and-swap on its state."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import and_, bindparam, insert, select, update

from coordinator.audit.log import COORDINATOR, record
from coordinator.database.connection import Transaction
from coordinator.database.tables import AnyRow, contributions, principals, rounds, run_banks, runs, versions
from coordinator.learners.learner import Step
from coordinator.runs.states import BY_BANK, RoundState, RunState
from coordinator.runs.stored import IN_ROUND, parse_task
from shared.errors import RunFailed
from shared.options.compatibility import SMALLEST_GROUP
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, Task
from shared.protocol.terms import Terms
from shared.signing import digest

_THE_ROUND = and_(rounds.c.run == bindparam("of_run"), rounds.c.number == bindparam("of_round"))
_MOVE = update(rounds).where(_THE_ROUND, rounds.c.state == bindparam("from_state"))
_SET_RUN = update(runs).where(runs.c.id == bindparam("of_run"))
_SET_BANK = update(run_banks).where(run_banks.c.run == bindparam("of_run"), run_banks.c.bank == bindparam("of_bank"))
_SET_CONTRIBUTION = update(contributions).where(IN_ROUND, contributions.c.bank == bindparam("of_bank"))
_BANKS = (
    select(run_banks.c.bank, run_banks.c.state, run_banks.c.reason, principals.c.status)
    .join(principals)
    .where(run_banks.c.run == bindparam("of_run"))
)
_PROGRESS = (
    select(*contributions.c["bank", "state", "reason", "key_share"], run_banks.c.absent)
    .join(run_banks, and_(run_banks.c.run == contributions.c.run, run_banks.c.bank == contributions.c.bank))
    .where(IN_ROUND)
)
_INSERT_ROUND, _INSERT_CONTRIBUTION = insert(rounds), insert(contributions)


def move(transaction: Transaction, run: str, number: int, old: RoundState, new: RoundState, **values: object) -> bool:
    """False if the round was not in the old state: someone else moved it first."""
    where = {"of_run": run, "of_round": number, "from_state": old}
    return transaction.connection.execute(_MOVE, {**where, "state": new, **values}).rowcount == 1


def set_run(transaction: Transaction, run: str, **values: object) -> None:
    transaction.connection.execute(_SET_RUN, {"of_run": run, **values})


def set_banks(transaction: Transaction, run: str, banks: Iterable[str], **values: object) -> None:
    if changes := [{"of_run": run, "of_bank": bank, **values} for bank in banks]:
        transaction.connection.execute(_SET_BANK, changes)


def set_contributions(transaction: Transaction, run: str, number: int, by_bank: dict[str, dict[str, Any]]) -> None:
    if changes := [{"of_run": run, "of_round": number, "of_bank": bank, **values} for bank, values in by_bank.items()]:
        transaction.connection.execute(_SET_CONTRIBUTION, changes)


def progress(transaction: Transaction, run: str, number: int) -> Sequence[AnyRow]:
    return transaction.connection.execute(_PROGRESS, {"of_run": run, "of_round": number}).all()


def drop_bank(transaction: Transaction, run: str, bank: str, reason: str, actor: str = COORDINATOR) -> None:
    set_banks(transaction, run, [bank], state="left", reason=reason)
    record(transaction, "bank.dropped", actor, run=run, bank=bank, reason=reason)


def open_offer(transaction: Transaction, terms: Terms) -> None:
    task = Task(run=terms.run, round=0, stage="offer", work=Offer(terms=terms))
    seconds = terms.options.offer_seconds or terms.options.round_seconds
    _open(transaction, task, terms.banks, _quorum(terms, len(terms.banks)), seconds)


def open_step(transaction: Transaction, terms: Terms, number: int, step: Step) -> None:
    banks = transaction.connection.execute(_BANKS, {"of_run": terms.run}).all()
    present = {row.bank for row in banks if row.state == "joined" and row.status == "active"}
    asked = sorted(present if step.banks is None else present.intersection(step.banks))
    quorum = _quorum(terms, len(terms.banks))
    if step.banks is not None:
        # In a sample of two, a majority would let either bank end the run.
        quorum = min(quorum, len(asked) // 2 + 1 if len(asked) > 2 else 1)

    gone = "; ".join(f"{row.bank}: {row.reason or row.status}" for row in banks if row.bank not in present)
    rosters: tuple[tuple[str, ...], ...] = ()
    if terms.groups:
        cut = (tuple(bank for bank in group if bank in asked) for group in terms.groups)
        full = tuple(roster for roster in cut if len(roster) >= SMALLEST_GROUP)
        _check_groups_suffice(terms, len(full), gone)  # before the counts too, so that nobody pays for a lost run
        if not (isinstance(step.work, Measure) and step.work.is_counts_only):
            rosters, asked = full, [bank for roster in full for bank in roster]
    if len(asked) < quorum:
        raise RunFailed(f"round {number} needs {quorum} banks, and {len(asked)} can take part{BY_BANK}{gone}")
    task = Task(run=terms.run, round=number, stage=step.stage, work=step.work, rosters=rosters)
    _open(transaction, task, asked, quorum, terms.options.round_seconds)
    set_run(transaction, terms.run, round=number)


def close_if_complete(transaction: Transaction, run: str, number: int, task_text: str, quorum: int) -> None:
    """Close a round as soon as waiting longer could not help."""
    rows = progress(transaction, run, number)
    tally = Counter(row.state for row in rows)
    is_awaited = any(row.state == "expected" and not row.absent for row in rows)
    is_broken = parse_task(task_text).rosters and tally["accepted"] + tally["expected"] < len(rows)
    if is_broken or not tally["expected"] or (tally["accepted"] >= quorum and not is_awaited):
        close(transaction, run, number, task_text)


def close(transaction: Transaction, run: str, number: int, task_text: str) -> None:
    if not move(transaction, run, number, "open", "closed"):
        return
    rows = progress(transaction, run, number)
    waiting = [row.bank for row in rows if row.state == "expected"]
    rosters = parse_task(task_text).rosters
    missed = _dropouts(rows, rosters) if rosters else waiting
    outcomes = {bank: {"state": "waived", "reason": "another bank broke off the secure sum"} for bank in waiting}
    outcomes |= {bank: {"state": "missed", "reason": "no release before the round closed"} for bank in missed}
    set_contributions(transaction, run, number, outcomes)
    set_banks(transaction, run, missed, absent=True)
    for bank in missed:
        record(transaction, "release.missed", run=run, round=number, bank=bank)
    transaction.announce("rounds")


def end_run(transaction: Transaction, run: str, state: RunState, reason: str | None, actor: str = COORDINATOR) -> None:
    execute = transaction.connection.execute
    set_run(transaction, run, state=state, reason=reason, ended_at=transaction.now)
    execute(update(rounds).filter_by(run=run).where(rounds.c.state != "committed").values(state="abandoned"))
    execute(update(contributions).filter_by(run=run, state="expected").values(state="waived", reason="the run ended"))
    execute(update(versions).filter_by(run=run, state="held").values(state="rejected"))
    record(transaction, f"run.{state}", actor, run=run, reason=reason)
    transaction.announce("tasks", "rounds")


def _quorum(terms: Terms, banks: int) -> int:
    options = terms.options
    return max(options.quorum or banks // 2 + 1, 2 * (options.tolerance or 0) + 1)


def _check_groups_suffice(terms: Terms, rosters: int, gone: str) -> None:
    """A run that began with a robust rule across groups must not carry on as a mean."""
    options = terms.options
    promised = options.tolerance if options.tolerance is not None else int(len(terms.groups) > 1)
    if rosters <= 2 * promised:
        raise RunFailed(
            f"secure aggregation needs {2 * promised + 1} full groups of at least {SMALLEST_GROUP} banks, "
            f"and {rosters} are left{BY_BANK}{gone}"
        )


def _open(transaction: Transaction, task: Task, asked: Sequence[str], quorum: int, seconds: float) -> None:
    text, run, number = task.model_dump_json(), task.run, task.round
    facts = {"stage": task.stage, "quorum": quorum, "task_hash": digest(text)}
    times = {"opened_at": transaction.now, "deadline": transaction.now + seconds}
    start = {"state": "open", "keys_out": False, "approved": False}
    transaction.connection.execute(_INSERT_ROUND, {"run": run, "number": number, "task": text} | facts | times | start)
    expected = [{"run": run, "round": number, "bank": bank, "state": "expected"} for bank in asked]
    transaction.connection.execute(_INSERT_CONTRIBUTION, expected)
    record(
        transaction,
        "round.opened",
        run=run,
        round=number,
        banks=list(asked),
        stage=task.stage,
        quorum=quorum,
        task_hash=facts["task_hash"],
    )
    transaction.announce("tasks", "rounds")


def _dropouts(rows: Sequence[AnyRow], rosters: Sequence[Sequence[str]]) -> list[str]:
    """The banks that held up a masked round, as opposed to those that were waiting for them."""
    if any(row.state not in ("accepted", "expected") for row in rows):
        return []
    waiting = {row.bank: row for row in rows if row.state == "expected"}
    dropouts = []
    for roster in rosters:
        silent = [bank for bank in roster if bank in waiting]
        dropouts += [bank for bank in silent if waiting[bank].key_share is None] or silent
    return dropouts
