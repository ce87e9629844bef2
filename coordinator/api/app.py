"""The coordinator as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from coordinator.api import audit, bank, runs, versions
from coordinator.api.waiting import Changes
from coordinator.database.connection import Database
from coordinator.scheduler import scheduling
from shared.errors import Refused, StorageError, Unauthenticated, explain
from shared.version import __version__


def create_app(database: Database) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        changes = app.state.changes = Changes()
        database.listeners.append(changes.hear)
        with scheduling(database):
            yield
        database.listeners.remove(changes.hear)

    app = FastAPI(title="fedvigil coordinator", version=__version__, lifespan=lifespan)
    app.state.database, app.state.seen = database, {}
    for module in (bank, runs, versions, audit):
        app.include_router(module.router)

    @app.exception_handler(Refused)
    async def refused(request: Request, error: Refused) -> JSONResponse:
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
        return JSONResponse({"detail": str(error)}, error.status, headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse({"detail": explain(error)}, 422)

    @app.exception_handler(StorageError)
    async def unavailable(request: Request, error: StorageError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})

    return app
