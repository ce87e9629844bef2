"""Read a run's rows back as messages."""

from functools import lru_cache

from sqlalchemy import Connection, and_, bindparam, func, select

from coordinator.database.tables import AnyRow, contributions, rounds, runs
from shared.errors import NotFound
from shared.guarantee import Guarantee
from shared.protocol.task import Release, Task
from shared.protocol.terms import Terms

# Every bank's release is checked against the same task and terms.
parse_task = lru_cache(maxsize=16)(Task.model_validate_json)
parse_terms = lru_cache(maxsize=64)(Terms.model_validate_json)
parse_release = Release.model_validate_json

_RUN = select(runs).where(runs.c.id == bindparam("run"))
_ROUND = select(rounds).where(rounds.c.run == bindparam("run"), rounds.c.number == bindparam("round"))
IN_ROUND = and_(contributions.c.run == bindparam("of_run"), contributions.c.round == bindparam("of_round"))
_ACCEPTED = select(contributions.c.bank, contributions.c.body).where(IN_ROUND, contributions.c.state == "accepted")
_SPENT = (
    select(
        contributions.c.bank,
        func.sum(contributions.c.training_mu2),
        func.sum(contributions.c.holdout_mu2),
        func.sum(contributions.c.training_mu2 * contributions.c.sharers),
        func.sum(contributions.c.holdout_mu2 * contributions.c.sharers),
    )
    .where(contributions.c.run == bindparam("run"), contributions.c.round <= bindparam("last_round"))
    .group_by(contributions.c.bank)
)


def load_run(connection: Connection, run: str) -> AnyRow:
    if row := connection.execute(_RUN, {"run": run}).first():
        return row
    raise no_such_run(run)


def no_such_run(run: str) -> NotFound:
    return NotFound(f"there is no run {run!r}; GET /v1/runs lists them")


def load_round(connection: Connection, run: str, number: int) -> AnyRow:
    return connection.execute(_ROUND, {"run": run, "round": number}).one()


def accepted_releases(connection: Connection, run: str, number: int) -> dict[str, Release]:
    """In order of name, so that every replay adds them up in the same order."""
    rows = connection.execute(_ACCEPTED, {"of_run": run, "of_round": number})
    return {bank: parse_release(body) for bank, body in sorted(map(tuple, rows))}


def spending(connection: Connection, run: str, last_round: int = 2**31 - 1) -> dict[str, tuple[float, float]]:
    """Each bank's μ² so far: as charged, and as it would be if no peer had added its share of the noise."""
    rows = connection.execute(_SPENT, {"run": run, "last_round": last_round})
    return {bank: (max(totals[:2]), max(totals[2:])) for bank, *totals in rows}


def worst_guarantee(terms: Terms, spent: dict[str, tuple[float, float]]) -> Guarantee:
    """The most that any one bank has spent."""
    return Guarantee.of(terms, *map(max, zip((0.0, 0.0), *spent.values(), strict=True)))
