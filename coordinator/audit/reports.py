"""The audit tables as the API shows them. `only_bank` is a member's name: it then sees no other bank's figures."""

import json
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, false, select

from coordinator.audit.selection import Filters, Selection
from coordinator.audit.spans import first_version_from, page_in_span
from coordinator.database.paging import page
from coordinator.database.tables import AnyRow, AnySelect, audit_events, contributions, run_banks, runs, versions
from coordinator.runs.stored import parse_terms, spending
from coordinator.runs.versions import HITS
from coordinator.views import ContributionView, EventView, Page, Spending, VersionView
from shared.errors import Invalid
from shared.guarantee import Guarantee

RUNS_PER_PAGE = 20  # of ε, which is worked out anew for each


def list_events(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[EventView]:
    wanted = _given(version=chosen.version, run=chosen.run, bank=only_bank or chosen.bank, kind=chosen.kind)
    # Left to choose, a database may walk one bank's whole history in search of one version. Few events name a version,
    # and each pair of the other filters has an index, so the rest are hidden from the planner in an expression.
    indexed = ["version"] if chosen.version else list(wanted)[:2]
    columns = {name: audit_events.c[name] if name in indexed else audit_events.c[name].concat("") for name in wanted}
    query = _allowed(select(audit_events), chosen, only_bank)
    if indexed:
        query = _led_by(query, columns[indexed[0]], wanted.pop(indexed[0]), chosen)
    query = query.where(*(columns[name] == value for name, value in wanted.items()))

    def view(row: AnyRow) -> EventView:
        return EventView(**row._asdict() | {"details": json.loads(row.details)})

    return page_in_span(connection, query, audit_events.c.sequence, chosen, view)


def list_contributions(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[ContributionView]:
    """A version's contributions are all those up to its round. A span of time lists releases in order of arrival."""
    query = select(*contributions.c[tuple(ContributionView.model_fields)])
    query, bank = _allowed(query, chosen, only_bank), only_bank or chosen.bank
    if chosen.run:
        # A run is a far shorter way to a bank's part in it than the bank's whole history is.
        query = _led_by(query, contributions.c.run, chosen.run, chosen)
        query = query.where(contributions.c.bank.concat("") == bank) if bank else query
    elif bank:
        query = _led_by(query, contributions.c.bank, bank, chosen)
    if chosen.version:
        query = query.where(contributions.c.round <= _round_of(connection, chosen))
    key: Any = contributions.c.id
    if chosen.since or chosen.until:
        key = (contributions.c.event + 0 if chosen.run else contributions.c.event).label("arrival")
        query = query.add_columns(key).where(key.is_not(None))

    def view(row: AnyRow) -> ContributionView:
        return ContributionView.model_validate(row, from_attributes=True)

    return page_in_span(connection, query, key, chosen, view)


def list_versions(
    connection: Connection, chosen: Selection, only_bank: str | None, state: str | None = None
) -> Page[VersionView]:
    query = select(*versions.c[tuple(VersionView.model_fields)])
    query = query.filter_by(**_given(run=chosen.run, number=chosen.version, state=state))
    query = of_bank(_allowed(query, chosen, only_bank), versions.c.run, only_bank or chosen.bank)

    def view(row: AnyRow) -> VersionView:
        # Hits quote the coefficients of a version that members may not fetch until it is accepted.
        is_shown = row.hits and (only_bank is None or row.state == "accepted")
        return VersionView(**row._asdict() | {"hits": HITS.validate_json(row.hits) if is_shown else []})

    return page_in_span(connection, query, versions.c.id, chosen, view, first_version_from)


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
    query = of_bank(query, runs.c.id, wanted)
    if chosen.since:
        query = query.where(runs.c.created_at >= chosen.since.timestamp())
    if chosen.until:
        query = query.where(runs.c.created_at < chosen.until.timestamp())
    by_run = page(
        connection, query, runs.c.number, chosen.after, min(chosen.limit, RUNS_PER_PAGE), view, chosen.newest_first
    )
    return Page(items=[row for rows in by_run.items for row in rows], next=by_run.next)


def _given(**wanted: object) -> dict[str, object]:
    return {name: value for name, value in wanted.items() if value is not None}


def _led_by(query: AnySelect, column: ColumnElement[Any], value: object, chosen: Selection) -> AnySelect:
    """Where the column equals the value, said so that only an index which begins with it gives the rows in order.

    After a plain `=`, PostgreSQL bets on finding a page soon in the table's own order, and may read all of the table.
    """
    return query.where(column.in_([value, value])).order_by(column.desc() if chosen.newest_first else column)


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
