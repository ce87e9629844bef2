"""Read and export the audit log. A member sees only what concerns itself."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from coordinator.api.context import Anyone, Store
from coordinator.audit.export import MEDIA_TYPES, export
from coordinator.audit.reports import list_contributions, list_events, list_spending, list_versions
from coordinator.audit.selection import Export, Selection, TableName
from coordinator.views import ContributionView, EventView, Page, Spending, VersionView

Chosen = Annotated[Selection, Query()]

router = APIRouter(prefix="/v1/audit", tags=["audit"])


@router.get("/events")
def events(chosen: Chosen, caller: Anyone, database: Store) -> Page[EventView]:
    """The hash-chained log itself."""
    with database.read() as connection:
        return list_events(connection, chosen, caller.only_bank)


@router.get("/contributions")
def contributions(chosen: Chosen, caller: Anyone, database: Store) -> Page[ContributionView]:
    """Each bank's part in each round. With `run` and `version`, all that went into that version."""
    with database.read() as connection:
        return list_contributions(connection, chosen, caller.only_bank)


@router.get("/versions")
def versions(chosen: Chosen, caller: Anyone, database: Store) -> Page[VersionView]:
    with database.read() as connection:
        return list_versions(connection, chosen, caller.only_bank)


@router.get("/epsilon")
def epsilon(chosen: Chosen, caller: Anyone, database: Store) -> Page[Spending]:
    """What each bank spent in each run, or with `run` and `version`, on that version. `limit` counts runs, up to 20."""
    with database.read() as connection:
        return list_spending(connection, chosen, caller.only_bank)


@router.get(
    "/{table}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def download(table: TableName, asked: Annotated[Export, Query()], caller: Anyone, database: Store) -> StreamingResponse:
    """All the rows that match, streamed as CSV or JSON Lines."""
    pieces = export(database, table, asked, caller.only_bank)
    first = next(pieces)  # before the status goes out, so that a refusal is still a refusal
    headers = {"Content-Disposition": f'attachment; filename="{table}.{asked.format}"'}
    return StreamingResponse(chain([first], pieces), media_type=MEDIA_TYPES[asked.format], headers=headers)
