"""What every request passes first. The caller is identified before the body is read, so a stranger costs little."""

import json
import logging
from collections.abc import Iterator

from fastapi import Request, Response
from fastapi.security.utils import get_authorization_scheme_param
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coordinator.access.principals import identify, unknown_token
from coordinator.access.roles import Principal
from coordinator.api.limits import STRANGER_BODY_BYTES, Limits, Pace, check_depth
from coordinator.api.waiting import briefly
from coordinator.database.connection import Database
from shared.errors import Refused, StorageError, TooLarge

log = logging.getLogger("fedvigil.coordinator")

# Probes and pages come without a token, and perhaps all from one load balancer's address.
_PACED_FOR_STRANGERS = ("/v1/", "/metrics")
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class Guard:
    def __init__(self, app: ASGIApp, database: Database, limits: Limits) -> None:
        self._app, self._database, self._limits = app, database, limits
        self._callers, self._strangers = Pace(limits.calls_per_second), Pace(limits.stranger_calls_per_second)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        request.state.principal = None
        try:
            await self._admit(request)
            body = await self._read(request)
        except ClientDisconnect:
            return None
        except (Refused, StorageError) as error:
            return await refusal(error, request.state.principal)(scope, receive, send)
        unread: Iterator[Message] = iter([{"type": "http.request", "body": body}])

        async def replay() -> Message:
            return next(unread, None) or await receive()

        return await self._app(scope, replay, send)

    async def _admit(self, request: Request) -> None:
        scheme, token = get_authorization_scheme_param(request.headers.get("authorization"))
        if token and scheme.lower() == "bearer":
            request.state.principal = await briefly(self._database, self._identify, token)
        if request.state.principal:
            self._callers.spend(repr(request.state.principal.name))
        elif request.scope["path"].startswith(_PACED_FOR_STRANGERS):
            self._strangers.spend(f"{request.client.host if request.client else 'this address'}, with no valid token,")

    def _identify(self, token: str) -> Principal | None:
        with self._database.read() as connection:
            return identify(connection, token)

    async def _read(self, request: Request) -> bytes:
        limit = self._limits.body_bytes if request.state.principal else STRANGER_BODY_BYTES

        def check(size: int, about: str = "") -> None:
            if size <= limit:
                return
            if request.state.principal is None:
                raise unknown_token()
            raise TooLarge(f"the body has {about}{size} bytes, and the limit is {limit}")

        check(int(request.headers.get("content-length", 0)))
        chunks, size = [], 0
        async for chunk in request.stream():
            chunks.append(chunk)
            check(size := size + len(chunk), "at least ")
        check_depth(body := b"".join(chunks))
        return body


def refusal(error: Refused | StorageError, caller: Principal | None) -> Response:
    status, detail = error.status if isinstance(error, Refused) else 503, str(error)
    if status == 503:
        log.error("%s", error)
        detail = detail if caller else "the coordinator cannot use its database; its log says why"
    # Escaped to ASCII, since the detail may quote a lone surrogate that came in JSON.
    return Response(json.dumps({"detail": detail}), status, _HEADERS.get(status), "application/json")
