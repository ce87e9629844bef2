"""Fetch, publish and review model versions."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from coordinator.api.context import Anyone, Operator, Reviewer, Staff, Store
from coordinator.audit.reports import list_versions
from coordinator.audit.selection import Selection
from coordinator.review.decisions import decide
from coordinator.runs.downloads import current_file, version_file
from coordinator.runs.reports import describe_run
from coordinator.runs.versions import publish
from coordinator.views import Decision, Explained, Page, RunView, VersionView
from shared.models.file import ModelFile
from shared.protocol.terms import RunId

Number = Annotated[int, Path(ge=1, lt=2**31)]

router = APIRouter(prefix="/v1", tags=["versions"])


class StoredJson(Response):
    """A file exactly as it was stored, so that its hash is the one in the audit log."""

    media_type = "application/json"


@router.get("/model", responses={200: {"model": ModelFile}})
def current_model(caller: Anyone, database: Store) -> StoredJson:
    """The consortium's model: the version that was published last."""
    with database.read() as connection:
        return StoredJson(current_file(connection, caller.only_bank))


@router.get("/runs/{run}/model", responses={200: {"model": ModelFile}})
def run_model(run: RunId, caller: Anyone, database: Store) -> StoredJson:
    with database.read() as connection:
        return StoredJson(version_file(connection, run, None, caller.only_bank))


@router.get("/runs/{run}/versions/{number}", responses={200: {"model": ModelFile}})
def version_model(run: RunId, number: Number, caller: Anyone, database: Store) -> StoredJson:
    with database.read() as connection:
        return StoredJson(version_file(connection, run, number, caller.only_bank))


@router.post("/runs/{run}/versions/{number}/promote")
def promote(run: RunId, number: Number, why: Explained, operator: Operator, database: Store) -> RunView:
    """Make this version the consortium's model. To roll back, promote an earlier one."""
    with database.write() as transaction:
        publish(transaction, run, number, operator.name, why.reason)
        return describe_run(transaction.connection, run)


@router.get("/reviews")
def review_queue(chosen: Annotated[Selection, Query()], caller: Staff, database: Store) -> Page[VersionView]:
    """The held versions, each with its evidence."""
    with database.read() as connection:
        return list_versions(connection, chosen, None, state="held")


@router.post("/runs/{run}/versions/{number}/review")
def review(run: RunId, number: Number, decision: Decision, reviewer: Reviewer, database: Store) -> RunView:
    """Approve a held version, reject it and end the run, or exclude a bank and aggregate the round again."""
    with database.write() as transaction:
        decide(transaction, reviewer.name, run, number, decision)
        return describe_run(transaction.connection, run)
