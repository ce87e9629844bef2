"""What the ledger says, in ε, for the bank's own operator."""

from datetime import UTC, datetime, timedelta

from pydantic import Field

from participant.privacy.ledger import Ledger
from participant.privacy.policy import Policy
from shared.accounting import epsilon_of, mu2_for
from shared.guarantee import Guarantee
from shared.mechanism import PrivacyUnit
from shared.message import Message
from shared.protocol.terms import Terms


class RunSpending(Message):
    run: str
    state: str
    joined_at: datetime
    privacy: Guarantee


class Budget(Message):
    population: str
    unit: PrivacyUnit
    delta: float
    epsilon_cap: float
    epsilon_spent: float
    epsilon_left: float = Field(description="The ε of the largest run that would still fit")
    runs_left: int = Field(description="At the policy's cap for one run")
    runs_out_at: datetime | None = Field(description="At the pace so far; null until there is a pace")
    caveats: list[str]
    runs: list[RunSpending]


class Charge(Message):
    sequence: int
    at: datetime
    run: str
    round: int
    stage: str
    task_hash: str
    training_mu2: float
    holdout_mu2: float
    sharers: int


def budget(ledger: Ledger, policy: Policy) -> Budget:
    spent = ledger.lifetime_mu2(policy.population)
    left = max(policy.lifetime_cap - spent, 0.0)
    runs = _runs(ledger, policy.population)
    return Budget(
        population=policy.population,
        unit=policy.unit,
        delta=policy.delta,
        epsilon_cap=policy.lifetime_epsilon,
        epsilon_spent=epsilon_of(spent, policy.delta),
        epsilon_left=epsilon_of(left, policy.delta),
        runs_left=int(left / mu2_for(policy.run_epsilon, policy.delta) + 1e-9),
        runs_out_at=_runs_out(runs, spent, left),
        caveats=list(dict.fromkeys(caveat for run in runs for caveat in run.privacy.caveats)),
        runs=runs,
    )


def charges(ledger: Ledger, after: int, limit: int) -> list[Charge]:
    query = f"SELECT {', '.join(Charge.model_fields)} FROM releases WHERE sequence > ? ORDER BY sequence LIMIT ?"
    return [Charge(**row) for row in ledger.rows(query, after, limit)]


def _runs(ledger: Ledger, population: str) -> list[RunSpending]:
    query = """
        SELECT run, state, runs.at, terms, max(total(training_mu2), total(holdout_mu2)),
            max(total(training_mu2 * sharers), total(holdout_mu2 * sharers))
        FROM runs JOIN releases USING (run) WHERE population = ? GROUP BY run ORDER BY runs.at"""
    return [
        RunSpending(run=run, state=state, joined_at=at, privacy=Guarantee.of(Terms.model_validate_json(terms), *spent))
        for run, state, at, terms, *spent in ledger.rows(query, population)
    ]


def _runs_out(runs: list[RunSpending], spent: float, left: float) -> datetime | None:
    if len(runs) < 2 or spent == 0:
        return None
    # n runs span n − 1 intervals.
    days = (runs[-1].joined_at - runs[0].joined_at) / timedelta(days=1) * len(runs) / (len(runs) - 1)
    return datetime.now(UTC) + timedelta(days=min(days * left / spent, 36_500))
