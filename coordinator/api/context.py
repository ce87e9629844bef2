"""What handlers are given: the database, and a caller whose role has been checked."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from coordinator.access.principals import authenticate
from coordinator.access.roles import Principal, Role
from coordinator.api.waiting import Changes
from coordinator.database.connection import Database
from shared.errors import Forbidden, Unauthenticated

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _changes(request: Request) -> Changes:
    changes: Changes = request.app.state.changes
    return changes


def _identify(database: Database, token: str) -> Principal:
    with database.read() as connection:
        return authenticate(connection, token)


def _having(*roles: Role) -> Callable[..., Awaitable[Principal]]:
    async def caller(request: Request, bearer: Bearer) -> Principal:
        if bearer is None:
            raise Unauthenticated("authentication is needed: send `Authorization: Bearer TOKEN`")
        principal = await run_in_threadpool(_identify, request.app.state.database, bearer.credentials)
        if principal.role not in roles:
            raise Forbidden(
                f"this call is for the role {' or '.join(roles)}, and {principal.name!r} is {principal.role}"
            )
        return principal

    return caller


Store = Annotated[Database, Depends(_database)]
Watch = Annotated[Changes, Depends(_changes)]

Anyone = Annotated[Principal, Depends(_having("operator", "reviewer", "auditor", "member"))]
Staff = Annotated[Principal, Depends(_having("operator", "reviewer", "auditor"))]
Operator = Annotated[Principal, Depends(_having("operator"))]
Reviewer = Annotated[Principal, Depends(_having("operator", "reviewer"))]
Member = Annotated[Principal, Depends(_having("member"))]
