"""The local API's scoring and adoption routes. Whoever includes them puts each behind its token."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from participant.scoring.scorer import MAX_REASONS
from participant.scoring.versions import Versions, version_name
from participant.tables import from_records
from shared.errors import DataError, Invalid
from shared.message import Message

MAX_ROWS = 10_000

Row = Annotated[
    dict[str, StrictBool | StrictInt | StrictFloat | StrictStr | None], Field(min_length=1, max_length=2000)
]
ReasonCount = Annotated[int, Field(ge=0, le=MAX_REASONS)]


class _Body(Message):
    model_config = ConfigDict(defer_build=False)  # the first request should not have to wait for it


class OneRow(_Body):
    row: Row = Field(description="Values by column name, with null for a blank")
    reasons: ReasonCount = 3


class Batch(_Body):
    rows: list[Row] = Field(min_length=1, max_length=MAX_ROWS)
    reasons: ReasonCount = 3


class Verdict(_Body):
    score: float
    alert: bool
    reasons: list[str]


class ScoredRow(Verdict):
    version: str
    threshold: float


class ScoredBatch(_Body):
    version: str
    threshold: float
    rows: list[Verdict]


class Adoption(_Body):
    version: str


class HeldVersions(_Body):
    versions: list[str] = Field(description="Oldest first")
    adopted: str | None


def scoring_routes(versions: Versions) -> APIRouter:
    router = APIRouter(tags=["scoring"])

    @router.post("/score")
    async def score_row(request: OneRow) -> ScoredRow:  # one row is scored sooner than a thread could take it
        scored = _score(versions, [request.row], request.reasons)
        return ScoredRow(version=scored.version, threshold=scored.threshold, **dict(scored.rows[0]))

    @router.post("/scores")
    def score_batch(request: Batch) -> ScoredBatch:
        return _score(versions, request.rows, request.reasons)

    return router


def adoption_routes(versions: Versions) -> APIRouter:
    router = APIRouter(tags=["models"])

    @router.get("/models")
    def list_versions() -> HeldVersions:
        scorer = versions.adopted()
        return HeldVersions(versions=versions.names(), adopted=version_name(scorer.file) if scorer else None)

    @router.put("/models/adopted")
    def adopt_version(request: Adoption) -> HeldVersions:
        versions.adopt(request.version)
        return list_versions()

    return router


def _score(versions: Versions, rows: list[Row], reasons: int) -> ScoredBatch:
    scorer = versions.in_service()
    try:
        scored = scorer.score(from_records(rows), reasons)
    except DataError as error:
        raise Invalid(str(error)) from None
    verdicts = [
        Verdict(score=score, alert=alert, reasons=[text for text in texts if text])
        for score, alert, *texts in scored.iter_rows()
    ]
    return ScoredBatch(version=version_name(scorer.file), threshold=scorer.threshold, rows=verdicts)
