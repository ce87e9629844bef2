"""Greet a bank, and hand it its next task."""

from sqlalchemy import Connection, and_, bindparam, select, update

from coordinator.access.enrolment import check_protocol
from coordinator.database.connection import Database, Transaction
from coordinator.database.tables import AnyRow, contributions, principals, rounds, run_banks, runs
from coordinator.runs.states import LIVE
from coordinator.runs.stored import IN_ROUND, parse_task
from shared.protocol.exchange import Assignment, Hello, Poll, Welcome
from shared.signing import Signed
from shared.version import PROTOCOL, __version__

_EXPECTED = (
    select(*contributions.c["run", "round", "key_share"], rounds.c.task)
    .join(rounds, and_(rounds.c.run == contributions.c.run, rounds.c.number == contributions.c.round))
    .where(contributions.c.bank == bindparam("bank"), contributions.c.state == "expected")
    .order_by(contributions.c.id)
)
_RUN_STATES = (
    select(runs.c.state).join(run_banks).where(run_banks.c.bank == bindparam("bank"), runs.c.id == bindparam("run"))
)
_KEY_SHARES = select(contributions.c.bank, contributions.c.key_share).where(IN_ROUND)


def greet(database: Database, bank: str, hello: Hello) -> Welcome:
    check_protocol(hello)
    with database.write() as transaction:
        mark_seen(transaction, bank)
        latest = (
            select(*contributions.c["body", "key", "signature"])
            .where(contributions.c.bank == bank, contributions.c.sequence > 0)
            .order_by(contributions.c.sequence.desc())
        )
        last = transaction.connection.execute(latest.limit(1)).mappings().first()
    return Welcome(
        protocol=PROTOCOL,
        software=__version__,
        bank=bank,
        coordinator_key=transaction.signer.public_key,
        last_release=Signed.model_validate(dict(last)) if last else None,
    )


def mark_seen(transaction: Transaction, bank: str) -> None:
    transaction.connection.execute(update(principals).filter_by(name=bank).values(last_seen=transaction.now))


def assignment(database: Database, bank: str, poll: Poll) -> Assignment:
    """What the bank should do now. It is empty if there is nothing: the caller decides whether to wait."""
    with database.read() as connection:
        for row in connection.execute(_EXPECTED, {"bank": bank}).all():
            key_shares = _key_shares(connection, bank, row) if row.key_share else ()
            if row.run not in poll.undecided and key_shares is not None:
                break
        else:
            return Assignment(ended=_ended(connection, bank, poll.open_runs))
        # An open run holds its share of the bank's budget, so an offer comes with word of those that have ended.
        ended = _ended(connection, bank, poll.open_runs) if row.round == 0 else {}
    return Assignment(task=row.task, key_shares=key_shares, ended=ended)


def roster_shares(connection: Connection, bank: str, run: str, number: int, task_text: str) -> list[str | None]:
    """The key share of each bank that masks with this one; None for any that has not sent its own yet."""
    roster = next(roster for roster in parse_task(task_text).rosters if bank in roster)
    shares = {row.bank: row.key_share for row in connection.execute(_KEY_SHARES, {"of_run": run, "of_round": number})}
    return [shares[peer] for peer in roster]


def _key_shares(connection: Connection, bank: str, row: AnyRow) -> tuple[Signed, ...] | None:
    shares = roster_shares(connection, bank, row.run, row.round, row.task)
    return tuple(Signed.model_validate_json(share) for share in shares if share) if all(shares) else None


def _ended(connection: Connection, bank: str, open_runs: tuple[str, ...]) -> dict[str, str]:
    states = {run: connection.scalar(_RUN_STATES, {"bank": bank, "run": run}) or "unknown" for run in open_runs}
    return {run: state for run, state in states.items() if state not in LIVE}
