"""The bank's own API, for its operator and its payment systems. Nothing here is reachable by the coordinator."""

import json
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from participant.client import Client, signed_model
from participant.privacy.budget import Budget, Charge, budget, charges
from participant.scoring.routes import adoption_routes, scoring_routes
from participant.scoring.versions import version_name
from participant.service.approvals import Answer, Approvals, WaitingOffer, terms_hash
from participant.service.membership import PinnedLink
from participant.service.models import Models
from participant.service.private_files import write_private
from shared.errors import Conflict, FedvigilError, Invalid, NotFound, Refused, Unauthenticated, explain
from shared.message import Message
from shared.protocol.access import new_token
from shared.protocol.terms import RunId
from shared.signing import Signed
from shared.version import __version__

MAX_BODY_BYTES = 32 * 2**20

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Status(Message):
    bank: str
    public_key: str
    coordinator: str
    problem: str | None
    open_runs: tuple[str, ...]


def create_local_api(home: Path, client: Client, link: PinnedLink, approvals: Approvals, models: Models) -> FastAPI:
    operator, scorer = _token(home / "local.token"), _token(home / "scoring.token")
    app = FastAPI(
        title="fedvigil participant", version=__version__, docs_url=None, redoc_url=None, max_body_size=MAX_BODY_BYTES
    )
    for router in (_bank_routes(client, link, approvals, models), adoption_routes(models.versions)):
        app.include_router(router, prefix="/v1", dependencies=[Depends(_holding("local.token", operator))])
    may_score = Depends(_holding("scoring.token", scorer, operator))
    app.include_router(scoring_routes(models.versions), prefix="/v1", dependencies=[may_score])

    @app.get("/healthz", response_class=PlainTextResponse)
    async def health() -> str:
        return "ok"

    @app.get("/readyz", response_class=PlainTextResponse)
    async def readiness() -> Response:
        """200 while the bank is connected to the coordinator. Scoring works either way."""
        return PlainTextResponse("not connected", 503) if client.problem else PlainTextResponse("ok")

    @app.exception_handler(FedvigilError)
    async def refused(request: Request, error: FedvigilError) -> Response:
        status = error.status if isinstance(error, Refused) else 503
        return Response(json.dumps({"detail": str(error)}), status, media_type="application/json")

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return await refused(request, Invalid(explain(error)))

    return app


def _bank_routes(client: Client, link: PinnedLink, approvals: Approvals, models: Models) -> APIRouter:
    router, bank = APIRouter(tags=["bank"]), client.bank

    @router.get("/status")
    def status() -> Status:
        return Status(
            bank=bank.name,
            public_key=bank.signer.public_key,
            coordinator=link.url,
            problem=client.problem,
            open_runs=bank.ledger.open_runs(),
        )

    @router.get("/budget")
    def budget_left() -> Budget:
        return budget(bank.ledger, bank.policy)

    @router.get("/ledger")
    def ledger(
        after: Annotated[int, Query(ge=0, lt=2**31, description="The last `sequence` of the page before")] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> list[Charge]:
        return charges(bank.ledger, after, limit)

    @router.get("/receipts")
    def receipts() -> list[Signed]:
        """The audit log's heads, as the coordinator signed them."""
        return bank.ledger.receipts()

    @router.get("/approvals")
    def offers() -> list[WaitingOffer]:
        """The runs that wait for this bank's operator."""
        waiting = (terms for terms in client.undecided.values() if approvals.decision(terms) is None)
        return [WaitingOffer(terms=terms, terms_hash=terms_hash(terms)) for terms in waiting]

    @router.post("/approvals/{run}", status_code=204)
    def decide(run: RunId, answer: Answer) -> None:
        if (terms := client.undecided.get(run)) is None or approvals.decision(terms) is not None:
            raise NotFound(f"no offer of run {run} waits for a decision; GET /v1/approvals lists those that do")
        if terms_hash(terms) != answer.terms_hash:
            raise Conflict(f"the terms of run {run} are not those that were read; read them again")
        approvals.decide(terms, answer.approved)

    @router.post("/models/fetch")
    def fetch_current() -> str:
        """Fetch the consortium's current model, as after a promotion or a rollback, and return its name."""
        text = link.call("GET", "/v1/model").decode(errors="replace")
        file = signed_model(text, link.identity.credential.address.coordinator_key, None)
        models.keep(file, text)
        return version_name(file)

    return router


def _token(path: Path) -> bytes:
    """To rotate a token, delete its file and restart."""
    if not path.exists() or not path.read_bytes().strip():
        write_private(path, new_token())
    return path.read_bytes().strip()


def _holding(file: str, *tokens: bytes) -> Callable[..., Awaitable[None]]:
    async def check(bearer: Bearer) -> None:
        if bearer is None or not any(secrets.compare_digest(bearer.credentials.encode(), token) for token in tokens):
            raise Unauthenticated(f"send `Authorization: Bearer TOKEN`, with the content of the participant's {file}")

    return check
