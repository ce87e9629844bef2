"""The audit tables as the API shows them. `only_bank` is a member's name: it then sees no other bank's figures."""

import json
import operator
from datetime import datetime
from typing import Any

from sqlalchemy import Column, Connection, false, func, select

from coordinator.audit.log import timestamp
from coordinator.audit.selection import Filters, Paging, Selection
from coordinator.database.paging import page
from coordinator.database.tables import AnyRow, AnySelect, audit_events, contributions, run_banks, runs, versions
from coordinator.runs.stored import parse_terms, spending
from coordinator.runs.versions import HITS
from coordinator.views import ContributionView, EventView, Page, Spending, VersionView
from shared.errors import Invalid
from shared.guarantee import Guarantee

__all__ = ["Paging", "Selection", "list_contributions", "list_events", "list_spending", "list_versions", "of_bank"]

RUNS_PER_PAGE = 20  # of ε, which is worked out anew for each


def list_events(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[EventView]:
    wanted = _given(version=chosen.version, run=chosen.run, bank=only_bank or chosen.bank, kind=chosen.kind)
    # Left to choose, a database may walk one bank's whole history in search of one version. Few events name a version,
    # and each pair of the other filters has an index, so the rest are hidden from the planner in an expression.
    indexed = ["version"] if chosen.version else list(wanted)[:2]
    columns = {name: audit_events.c[name] if name in indexed else audit_events.c[name].concat("") for name in wanted}
    query = select(audit_events).where(*(columns[name] == value for name, value in wanted.items()))
    query = _while_logged(connection, _allowed(query, chosen, only_bank), audit_events.c.sequence, chosen)

    def view(row: AnyRow) -> EventView:
        return EventView(**row._asdict() | {"details": json.loads(row.details)})

    return page(connection, query, audit_events.c.sequence, chosen.after, chosen.limit, view, chosen.newest_first)


def list_contributions(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[ContributionView]:
    """A version's contributions are all those up to its round. A span of time lists releases in order of arrival."""
    query = select(*contributions.c[(*ContributionView.model_fields, "event")])
    if bank := only_bank or chosen.bank:
        # A run is a far shorter way to a bank's part in it than the bank's whole history is.
        query = query.where((contributions.c.bank.concat("") if chosen.run else contributions.c.bank) == bank)
    query = _allowed(query, chosen, only_bank).filter_by(**_given(run=chosen.run))
    if chosen.version:
        query = query.where(contributions.c.round <= _round_of(connection, chosen))
    key: Any = contributions.c.id
    if chosen.since or chosen.until:
        key = (contributions.c.event + 0).label("arrival") if chosen.run else contributions.c.event
        query = _while_logged(connection, query.add_columns(key) if chosen.run else query, key, chosen)

    def view(row: AnyRow) -> ContributionView:
        return ContributionView.model_validate(row, from_attributes=True)

    return page(connection, query, key, chosen.after, chosen.limit, view, chosen.newest_first)


def list_versions(
    connection: Connection, chosen: Selection, only_bank: str | None, state: str | None = None
) -> Page[VersionView]:
    query = select(*versions.c[tuple(VersionView.model_fields)])
    query = query.filter_by(**_given(run=chosen.run, number=chosen.version, state=state))
    query = of_bank(_allowed(query, chosen, only_bank), versions.c.run, only_bank or chosen.bank)
    query = _while_created(query, versions.c.created_at, chosen)

    def view(row: AnyRow) -> VersionView:
        # Hits quote the coefficients of a version that members may not fetch until it is accepted.
        is_shown = row.hits and (only_bank is None or row.state == "accepted")
        return VersionView(**row._asdict() | {"hits": HITS.validate_json(row.hits) if is_shown else []})

    return page(connection, query, versions.c.id, chosen.after, chosen.limit, view, chosen.newest_first)


def list_spending(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[Spending]:
    """ε is recomputed from the stored μ². A page holds whole runs, with a row for each of their banks."""
    wanted = only_bank or chosen.bank
    up_to = {"last_round": _round_of(connection, chosen)} if chosen.version else {}

    def view(row: AnyRow) -> list[Spending]:
        return [
            Spending(run=row.id, bank=bank, mu2=spent[0], privacy=Guarantee.of(parse_terms(row.terms), *spent))
            for bank, spent in sorted(spending(connection, row.id, **up_to).items())
            if wanted in (None, bank)
        ]

    query = _allowed(select(*runs.c["number", "id", "terms"]).filter_by(**_given(id=chosen.run)), chosen, only_bank)
    query = _while_created(of_bank(query, runs.c.id, wanted), runs.c.created_at, chosen)
    by_run = page(
        connection, query, runs.c.number, chosen.after, min(chosen.limit, RUNS_PER_PAGE), view, chosen.newest_first
    )
    return Page(items=[row for rows in by_run.items for row in rows], next=by_run.next)


def _given(**wanted: object) -> dict[str, object]:
    return {name: value for name, value in wanted.items() if value is not None}


def _allowed(query: AnySelect, chosen: Filters, only_bank: str | None) -> AnySelect:
    """A member that asks about a rival finds nothing, as if there were no such bank."""
    if chosen.kind and "kind" not in query.selected_columns:
        raise Invalid(f"only events have a kind, so {chosen.kind!r} cannot select these rows; leave `kind` out")
    return query.where(false()) if only_bank and chosen.bank not in (None, only_bank) else query


def of_bank(query: AnySelect, run: Column[str], bank: str | None) -> AnySelect:
    """Only the runs that were offered to the bank, if one is named."""
    return query.where(select(run_banks).filter_by(run=run, bank=bank).exists()) if bank else query


def _round_of(connection: Connection, chosen: Filters) -> int:
    """The round that made the chosen version; before any round, if there is no such version."""
    if chosen.run is None:
        raise Invalid(f"version {chosen.version} needs a run, since each run numbers its own versions; add `run`")
    found = connection.scalar(select(versions.c.round).filter_by(run=chosen.run, number=chosen.version))
    return -1 if found is None else int(found)


def _while_logged(connection: Connection, query: AnySelect, sequence: Column[int], chosen: Filters) -> AnySelect:
    """Times never run backwards in the log, so a span of time is a range of sequences, which every index ends in."""
    for moment, compare in ((chosen.since, operator.ge), (chosen.until, operator.lt)):
        if moment:
            query = query.where(compare(sequence, _first_from(connection, moment)))
    return query


def _first_from(connection: Connection, moment: datetime) -> int:
    at, sequence = audit_events.c["at", "sequence"]
    first = connection.scalar(select(func.min(at)).where(at >= timestamp(moment.timestamp())))
    if first is None:
        return int(connection.scalar(select(func.max(sequence))) or 0) + 1
    return int(min(connection.scalars(select(sequence).where(at == first))))


def _while_created(query: AnySelect, created_at: Column[float], chosen: Filters) -> AnySelect:
    if chosen.since:
        query = query.where(created_at >= chosen.since.timestamp())
    return query.where(created_at < chosen.until.timestamp()) if chosen.until else query
