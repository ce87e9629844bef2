"""Create, list, poll and cancel runs."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool

from coordinator.api.context import Anyone, Operator, Store, Watch
from coordinator.audit.selection import Paging
from coordinator.runs.reports import describe_run, list_rounds, list_runs, visible_run
from coordinator.runs.submission import cancel_run, submit_run
from coordinator.views import Page, RoundView, RunRequest, RunSummary, RunView
from shared.protocol.exchange import MAX_WAIT_SECONDS
from shared.protocol.terms import RunId

router = APIRouter(prefix="/v1/runs", tags=["runs"])


@router.post("", status_code=201)
def create(request: RunRequest, operator: Operator, database: Store) -> RunView:
    """Offer a run to the banks. One that could not keep its promises is refused here, with the reason."""
    with database.write() as transaction:
        return describe_run(transaction.connection, submit_run(transaction, operator.name, request))


@router.get("")
def runs(paging: Annotated[Paging, Query()], caller: Anyone, database: Store) -> Page[RunSummary]:
    with database.read() as connection:
        return list_runs(connection, caller.only_bank, paging.after, paging.limit)


@router.get("/{run}")
async def poll_run(
    run: RunId,
    caller: Anyone,
    database: Store,
    changes: Watch,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait while it is running")] = 0,
    after_round: Annotated[int | None, Query(description="Stop waiting once it is past this round")] = None,
) -> RunView:
    def has_moved() -> bool:
        with database.read() as connection:
            found = visible_run(connection, run, caller.only_bank)
        return bool(found.state != "running" or (after_round is not None and found.round > after_round))

    def describe() -> RunView:
        with database.snapshot() as connection:
            return describe_run(connection, run, caller.only_bank)

    await changes.until(has_moved, wait)
    return await run_in_threadpool(describe)


@router.get("/{run}/rounds")
def rounds(run: RunId, paging: Annotated[Paging, Query()], caller: Anyone, database: Store) -> Page[RoundView]:
    with database.read() as connection:
        return list_rounds(connection, run, caller.only_bank, paging.after, paging.limit)


@router.post("/{run}/cancel")
def cancel(run: RunId, operator: Operator, database: Store) -> RunView:
    """What the banks have spent stays spent."""
    with database.write() as transaction:
        cancel_run(transaction, operator.name, run)
        return describe_run(transaction.connection, run)
