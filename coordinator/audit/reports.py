"""The audit tables as the API shows them. `only_bank` is a member's name: it then sees no other bank's figures."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field
from sqlalchemy import Connection, select

from coordinator.audit.log import timestamp
from coordinator.database.paging import page
from coordinator.database.tables import AnyRow, AnySelect, audit_events, contributions, run_banks, runs, versions
from coordinator.runs.stored import parse_terms, spending
from coordinator.runs.versions import HITS
from coordinator.views import ContributionView, EventView, Page, Spending, VersionView
from shared.guarantee import Guarantee
from shared.message import Name
from shared.protocol.terms import RunId


class Paging(BaseModel, extra="forbid"):
    after: int = Field(-1, ge=-1, lt=2**31, description="The `next` of the page before")
    limit: int = Field(100, ge=1, le=1000)


class Selection(Paging):
    run: RunId | None = None
    bank: Name | None = None
    version: int | None = Field(None, ge=1, lt=2**31, description="A version's number within its run")
    since: AwareDatetime | None = Field(None, ge=datetime(1970, 1, 2, tzinfo=UTC), le=datetime(9000, 1, 1, tzinfo=UTC))
    until: AwareDatetime | None = Field(None, ge=datetime(1970, 1, 2, tzinfo=UTC), le=datetime(9000, 1, 1, tzinfo=UTC))


def list_events(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[EventView]:
    query = _equal(select(audit_events), run=chosen.run, bank=chosen.bank, version=chosen.version)
    query = _equal(query, bank=only_bank)
    if chosen.since:
        query = query.where(audit_events.c.at >= timestamp(chosen.since.timestamp()))
    if chosen.until:
        query = query.where(audit_events.c.at < timestamp(chosen.until.timestamp()))

    def view(row: AnyRow) -> EventView:
        return EventView(**row._asdict() | {"details": json.loads(row.details)})

    return page(connection, query, audit_events.c.sequence, chosen.after, chosen.limit, view)


def list_contributions(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[ContributionView]:
    query = _equal(select(*contributions.c[tuple(ContributionView.model_fields)]), run=chosen.run, bank=chosen.bank)
    query = _between(_equal(query, bank=only_bank), contributions.c.received_at, chosen)
    if chosen.version:
        made = select(versions.c.run, versions.c.round).filter_by(number=chosen.version).subquery()
        query = query.join(made, (made.c.run == contributions.c.run) & (made.c.round == contributions.c.round))
    return page(
        connection, query, contributions.c.id, chosen.after, chosen.limit, lambda row: ContributionView(**row._asdict())
    )


def list_versions(
    connection: Connection, chosen: Selection, only_bank: str | None, state: str | None = None
) -> Page[VersionView]:
    query = select(*versions.c[tuple(VersionView.model_fields)])
    query = _between(_equal(query, run=chosen.run, number=chosen.version, state=state), versions.c.created_at, chosen)
    for bank in filter(None, (chosen.bank, only_bank)):
        query = query.where(versions.c.run.in_(select(run_banks.c.run).filter_by(bank=bank)))

    def view(row: AnyRow) -> VersionView:
        return VersionView(**row._asdict() | {"hits": HITS.validate_json(row.hits or "[]")})

    return page(connection, query, versions.c.id, chosen.after, chosen.limit, view)


def list_spending(connection: Connection, chosen: Selection, only_bank: str | None) -> Page[Spending]:
    """ε is recomputed from the stored μ². A page holds `limit` runs, with a row for each of their banks."""

    def view(row: AnyRow) -> list[Spending]:
        return [
            Spending(run=row.id, bank=bank, mu2=spent[0], privacy=Guarantee.of(parse_terms(row.terms), *spent))
            for bank, spent in sorted(spending(connection, row.id).items())
            if chosen.bank in (None, bank) and only_bank in (None, bank)
        ]

    query = _between(_equal(select(runs), id=chosen.run), runs.c.created_at, chosen)
    by_run = page(connection, query, runs.c.number, chosen.after, chosen.limit, view)
    return Page(items=[row for rows in by_run.items for row in rows], next=by_run.next)


def _equal(query: AnySelect, **wanted: object) -> AnySelect:
    return query.filter_by(**{name: value for name, value in wanted.items() if value is not None})


def _between(query: AnySelect, moment: Any, chosen: Selection) -> AnySelect:
    if chosen.since:
        query = query.where(moment >= chosen.since.timestamp())
    return query.where(moment < chosen.until.timestamp()) if chosen.until else query
