"""The coordinator as an ASGI application."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic.warnings import UnsupportedFieldAttributeWarning

from coordinator.api import access, audit, bank, runs, versions
from coordinator.api.guard import Guard, refusal
from coordinator.api.limits import Limits
from coordinator.api.waiting import Changes
from coordinator.database.connection import Database
from coordinator.scheduler import scheduling
from shared.errors import Invalid, Refused, StorageError, explain
from shared.version import __version__

# Messages are built at their first use, outside the filter with which FastAPI silences this for its own fields.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)


def create_app(database: Database, limits: Limits | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        changes = app.state.changes = Changes(database)
        database.listeners.append(changes.hear)
        with scheduling(database) as app.state.engine:
            yield
        database.listeners.remove(changes.hear)

    app = FastAPI(
        title="fedvigil coordinator",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their code from a CDN
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"description": "Refused. `detail` says why, and what to do."}},
    )
    app.state.database, app.state.seen = database, {}
    for module in (bank, runs, versions, audit, access):
        app.include_router(module.router)
    app.add_middleware(Guard, database=database, limits=limits or Limits())

    @app.exception_handler(Refused)
    @app.exception_handler(StorageError)
    async def refused(request: Request, error: Refused | StorageError) -> Response:
        return refusal(error, request.state.principal)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        is_unparsed = isinstance(error.body, bytes)
        reason = "the body must be JSON; send `Content-Type: application/json`" if is_unparsed else explain(error)
        return refusal(Invalid(reason), request.state.principal)

    return app
