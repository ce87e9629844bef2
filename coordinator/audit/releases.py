"""Check that each stored release is the bank's own, and work out again what it cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from coordinator.audit.expected import row_fault
from coordinator.audit.history import History
from coordinator.audit.roll import Roll
from coordinator.audit.verdict import Check, Fault, Problem, Verdict
from coordinator.database.tables import AnyRow, contributions
from coordinator.runs.checks import fault_in
from coordinator.runs.stored import load_round, parse_release, parse_task
from shared.accounting import Cost
from shared.protocol.task import Offer, Release, Task
from shared.protocol.terms import Terms
from shared.signing import Signed

ROUNDING = 1e-9


@dataclass(frozen=True)
class Charge:
    event: int
    cost: Cost
    sharers: int


@dataclass
class Bill:
    """What each bank's releases cost, by the tasks that they answer and not by the stored amounts."""

    charges: dict[str, list[Charge]] = field(default_factory=dict)

    def spending(self, before: float = math.inf) -> dict[str, tuple[float, float]]:
        """Each bank's μ² before an event: as charged, and if no peer had added its share of the noise."""
        return {bank: _totals([it for it in own if it.event < before]) for bank, own in self.charges.items()}


def _totals(charges: list[Charge]) -> tuple[float, float]:
    return (
        max(sum(it.cost.training for it in charges), sum(it.cost.holdout for it in charges)),
        max(sum(it.cost.training * it.sharers for it in charges), sum(it.cost.holdout * it.sharers for it in charges)),
    )


def check_releases(
    connection: Connection, history: History, terms: Terms, roll: Roll, bill: Bill, verdict: Verdict
) -> Iterator[Fault]:
    """The rows already agree with their events, so each body is the one that was received."""
    used: dict[str, Cost] = {}
    for number in history.asked:
        stored = load_round(connection, terms.run, number)
        task = parse_task(stored.task)
        price = Cost() if isinstance(task.work, Offer) else task.work.cost(terms)
        answered = select(contributions).filter_by(run=terms.run, round=number).where(contributions.c.body.is_not(None))
        for row in connection.execute(answered).all():
            verdict.checked.releases += 1
            release = _parsed(row.body)
            cost = Cost() if release and release.declined else price
            bill.charges.setdefault(row.bank, []).append(Charge(row.event, cost, row.sharers))
            if not _is_signed(row, roll.key_at(row.bank, row.event)):
                yield _fault("releases", "forged", row, "its release is not signed by the key that the bank had then")
            elif flaw := _flaw(row, release, task, stored.task_hash):
                yield _fault("releases", "wrong", row, flaw)
            elif not (_is_near(row.training_mu2, cost.training) and _is_near(row.holdout_mu2, cost.holdout)):
                charged = Cost.model_construct(training=row.training_mu2, holdout=row.holdout_mu2)
                yield _fault("epsilon", "wrong", row, f"it is charged μ² ({charged}), and its task costs ({cost})")
            elif row.state in ("accepted", "excluded"):
                total = used[row.bank] = used.get(row.bank, Cost()) + cost
                if total.mu2 > terms.cap * (1 + ROUNDING):
                    detail = f"it takes the bank to μ² = {total.mu2:.6g}, past the run's cap of {terms.cap:.6g}"
                    yield _fault("epsilon", "wrong", row, detail)


def _flaw(row: AnyRow, release: Release | None, task: Task, task_hash: str) -> str | None:
    if row.sequence != (release and release.sequence):
        return f"its sequence is {row.sequence!r}, and its signed release says {release and release.sequence}"
    if row.state not in ("accepted", "excluded"):
        return None
    if release is None or release.declined:
        return "it was accepted, but the bank released nothing usable"
    if fault := fault_in(release, task, task_hash, row.bank):
        return f"it was accepted, but {fault}"
    if row.sharers != release.sharers:
        return f"it is charged as shared by {row.sharers} banks, and its signed release says {release.sharers}"
    return None


def _parsed(body: str) -> Release | None:
    try:
        return parse_release(body)
    except ValueError:
        return None


def _is_signed(row: AnyRow, key: str | None) -> bool:
    try:
        return Signed(body=row.body, key=row.key, signature=row.signature).is_by(key)
    except ValueError:
        return False


def _is_near(stored: float, recomputed: float) -> bool:
    return math.isclose(stored, recomputed, rel_tol=ROUNDING)


def _fault(check: Check, problem: Problem, row: AnyRow, detail: str) -> Fault:
    return row_fault(check, problem, contributions, (row.run, row.round, row.bank), row.event, detail)
