"""Prometheus metrics and the access log. Both name a route's pattern, and never what the caller typed."""

import logging
import time
from collections.abc import Iterator
from datetime import datetime
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coordinator.access.directory import list_banks
from coordinator.access.principals import GONE
from coordinator.audit.spans import log_length
from coordinator.database.connection import Database
from coordinator.database.tables import contributions, runs

log = logging.getLogger("fedvigil.access")

_PROBES = ("/healthz", "/readyz")


class DatabaseGauges(Collector):
    """Read from the database at each scrape, so every replica reports the same."""

    def __init__(self, database: Database, certificate_expiry: datetime | None) -> None:
        self._database, self._expiry = database, certificate_expiry

    def collect(self) -> Iterator[Metric]:
        with self._database.read() as connection:
            for table, title in ((runs, "Runs"), (contributions, "Releases asked for")):
                gauge = GaugeMetricFamily(f"fedvigil_{table.name}", f"{title}, by state", labels=["state"])
                for state, count in connection.execute(select(table.c.state, func.count()).group_by(table.c.state)):
                    gauge.add_metric([state], count)
                yield gauge
            online = GaugeMetricFamily("fedvigil_bank_online", "1 for a member that is online", labels=["bank"])
            for bank in list_banks(connection, None):
                if bank.status not in GONE:
                    online.add_metric([bank.name], bank.online)
            yield online
            events = log_length(connection)
        yield GaugeMetricFamily("fedvigil_audit_events", "The length of the audit log", events)
        if self._expiry:
            expiry = self._expiry.timestamp()
            yield GaugeMetricFamily("fedvigil_certificate_expiry_seconds", "When the TLS certificate ends", expiry)


def new_registry(database: Database, certificate_expiry: datetime | None) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(DatabaseGauges(database, certificate_expiry))
    return registry


class Observed:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "fedvigil_request_seconds",
            "Time to answer; polls include their wait",
            ["method", "route", "status"],
            buckets=(0.005, 0.02, 0.1, 0.5, 2, 10, 30),
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 499  # the caller hung up first

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            status = 500
            raise
        finally:
            self._note(scope, status, time.perf_counter() - start)
        return None

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._seconds.labels(method, route, status).observe(seconds)
        caller = getattr(scope.get("state", {}).get("principal"), "name", None)
        address = scope["client"][0] if scope.get("client") else None
        facts = {"route": route, "status": status, "seconds": round(seconds, 4), "caller": caller, "address": address}
        log.info("%s %s %d", method, route, status, extra={"facts": facts})
