"""The deployed coordinator: the API, with probes, metrics, its reference page and the dashboard."""

from datetime import datetime
from functools import cache

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from coordinator.api.app import create_app
from coordinator.api.context import Staff
from coordinator.api.limits import Limits
from coordinator.dashboard.routes import router as dashboard
from coordinator.database.connection import Database
from coordinator.database.migrate import stored_revision
from coordinator.operations.metrics import Observed, new_registry
from coordinator.operations.reference import render

_LOADS_NOTHING = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def create_service(
    database: Database, limits: Limits | None = None, certificate_expiry: datetime | None = None
) -> FastAPI:
    app, registry = create_app(database, limits), new_registry(database, certificate_expiry)
    app.add_middleware(Observed, registry=registry)
    app.include_router(dashboard)
    page = cache(lambda: render(app.openapi()))

    @app.get("/healthz", tags=["operations"], response_class=PlainTextResponse)
    async def health() -> Response:
        """200 while the process and its run engine live. It needs no token."""
        return PlainTextResponse("ok") if app.state.engine.is_alive() else PlainTextResponse("engine stopped", 503)

    @app.get("/readyz", tags=["operations"], response_class=PlainTextResponse)
    def readiness() -> str:
        """200 while the database answers. It needs no token."""
        with database.read() as connection:
            stored_revision(connection)
        return "ok"

    @app.get("/metrics", tags=["operations"], response_class=PlainTextResponse)
    def metrics(caller: Staff) -> Response:
        """For Prometheus. Give it an auditor's token."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/docs", include_in_schema=False)
    def reference() -> HTMLResponse:
        return HTMLResponse(page(), headers=_LOADS_NOTHING)

    return app
