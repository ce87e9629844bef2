"""Read the audit log. A member sees only what concerns itself."""

from typing import Annotated

from fastapi import APIRouter, Query

from coordinator.api.context import Anyone, Store
from coordinator.audit.reports import Selection, list_contributions, list_events, list_spending, list_versions
from coordinator.views import ContributionView, EventView, Page, Spending, VersionView

Chosen = Annotated[Selection, Query()]

router = APIRouter(prefix="/v1/audit", tags=["audit"])


@router.get("/events")
def events(chosen: Chosen, caller: Anyone, database: Store) -> Page[EventView]:
    with database.read() as connection:
        return list_events(connection, chosen, caller.only_bank)


@router.get("/contributions")
def contributions(chosen: Chosen, caller: Anyone, database: Store) -> Page[ContributionView]:
    with database.read() as connection:
        return list_contributions(connection, chosen, caller.only_bank)


@router.get("/versions")
def versions(chosen: Chosen, caller: Anyone, database: Store) -> Page[VersionView]:
    with database.read() as connection:
        return list_versions(connection, chosen, caller.only_bank)


@router.get("/epsilon")
def epsilon(chosen: Chosen, caller: Anyone, database: Store) -> Page[Spending]:
    with database.read() as connection:
        return list_spending(connection, chosen, caller.only_bank)
