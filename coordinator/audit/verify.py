"""Verify a coordinator's database, trusting only the signatures in it."""

import math
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from pathlib import Path

from sqlalchemy import Connection, func, select, union

from coordinator.audit.chain import check_chain, declared_key
from coordinator.audit.expected import Logged, compare, row_fault
from coordinator.audit.history import RELEASE_KINDS, History, Impossible
from coordinator.audit.reading import open_to_read
from coordinator.audit.receipts import check_receipts
from coordinator.audit.releases import Bill, check_releases
from coordinator.audit.replay import Replay
from coordinator.audit.roll import Roll
from coordinator.audit.verdict import MAX_FAULTS, Fault, Spent, Verdict, event_fault
from coordinator.database.tables import audit_events, contributions, principals, rounds, run_banks, runs, versions
from coordinator.runs.stored import load_run, parse_terms
from coordinator.runs.versions import current_version
from shared.guarantee import Guarantee
from shared.signing import Signed


def verify_database(location: str | Path, key: str | None = None, receipts: Sequence[Signed] = ()) -> Verdict:
    """`key` is the coordinator's public key in hex, from a source other than the database."""
    with open_to_read(location) as database, database.snapshot() as connection:
        return verify(connection, key, receipts)


def verify(connection: Connection, key: str | None = None, receipts: Sequence[Signed] = ()) -> Verdict:
    declared = declared_key(connection)
    verdict = Verdict(key=key or declared, is_key_pinned=bool(key or receipts))
    if key and declared and key != declared:
        detail = f"it names the key {declared}, not the given one: the log was rewritten, or is another coordinator's"
        verdict.faults = [event_fault("chain", "rewritten", 1, detail)]
        return verdict
    verdict.faults = [*check_chain(connection, verdict), *check_receipts(connection, receipts, verdict)]
    if not verdict.faults:  # the tables are judged by the log, so only by a sound one
        verdict.faults = [*_check_tail(connection, verdict.checked.events)] or nsmallest(
            MAX_FAULTS, _check_tables(connection, verdict), key=lambda fault: fault.event or math.inf
        )
    return verdict


def _check_tail(connection: Connection, last: int) -> Iterator[Fault]:
    # A row whose release is in the log was changed to cite a later event, and the tables' check will name it.
    same_place = (audit_events.c[name] == contributions.c[name] for name in ("run", "round", "bank"))
    is_logged = select(audit_events).where(*same_place, audit_events.c.kind.in_(RELEASE_KINDS)).exists()
    if cited := connection.scalar(
        select(func.max(contributions.c.event)).where(contributions.c.event > last, ~is_logged)
    ):
        detail = f"it was cut off: the log ends at event {last}, and a stored release cites event {cited}"
        yield event_fault("chain", "truncated", last + 1, detail)


def _check_tables(connection: Connection, verdict: Verdict) -> Iterator[Fault]:
    roll = Roll(connection)
    yield from compare(principals, connection.execute(select(principals)), roll.rows)
    named = union(
        select(audit_events.c.run).where(audit_events.c.kind != "release.stray", audit_events.c.run.is_not(None)),
        select(runs.c.id),
        *(select(table.c.run) for table in (run_banks, rounds, contributions, versions)),
    )
    for run in connection.scalars(named).all():
        verdict.checked.runs += 1
        yield from _check_run(connection, run, roll, verdict)
    yield from _check_current_version(connection)


def _check_run(connection: Connection, run: str, roll: Roll, verdict: Verdict) -> Iterator[Fault]:
    """Each step relies on the one before it, so the first that fails is the last."""
    history = History(run)
    for row in connection.execute(select(audit_events).filter_by(run=run).order_by(audit_events.c.sequence)).all():
        try:
            history.apply(Logged.of(row))
        except Impossible as error:
            yield event_fault("chain", "wrong", row.sequence, str(error))
            return
    if faults := list(_compare_rows(connection, history)):
        yield from faults
        return
    terms, bill = parse_terms(load_run(connection, run).terms), Bill()
    faults = list(check_releases(connection, history, terms, roll, bill, verdict))
    yield from faults or Replay(connection, history, terms, bill, verdict).faults()
    for bank, spent in sorted(bill.spending().items()):
        verdict.spent.append(Spent(run=run, bank=bank, epsilon=Guarantee.of(terms, *spent).epsilon))


def _compare_rows(connection: Connection, history: History) -> Iterator[Fault]:
    yield from compare(runs, connection.execute(select(runs).filter_by(id=history.run)), history.runs)
    for table, expected in (
        (run_banks, history.banks),
        (rounds, history.rounds),
        (contributions, history.contributions),
        (versions, history.versions),
    ):
        own = select(table).filter_by(run=history.run).execution_options(yield_per=50)
        yield from compare(table, connection.execute(own), expected)


def _check_current_version(connection: Connection) -> Iterator[Fault]:
    """Reordering publications would swap the consortium's model without touching any one run's story."""
    publications = select(audit_events).filter_by(kind="version.published")
    last = connection.execute(publications.order_by(audit_events.c.sequence.desc()).limit(1)).first()
    current = current_version(connection)
    if last and current and (current.run, current.number) != (last.run, last.version):
        detail = (
            f"it is served as the consortium's model, but version {last.version} of run {last.run} was published last"
        )
        yield row_fault("tables", "reordered", versions, (current.run, current.number), last.sequence, detail)
