"""What handlers are given: the database, and a caller whose role has been checked."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from coordinator.access.enrolment import invited_bank
from coordinator.access.principals import unknown_token
from coordinator.access.roles import Principal, Role
from coordinator.api.waiting import Changes
from coordinator.database.connection import Database, clock
from shared.errors import Forbidden, Unauthenticated

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _changes(request: Request) -> Changes:
    changes: Changes = request.app.state.changes
    return changes


async def _token(bearer: Bearer) -> str:
    if bearer is None:
        raise Unauthenticated("authentication is needed: send `Authorization: Bearer TOKEN`")
    return bearer.credentials


Token = Annotated[str, Depends(_token)]


def _having(*roles: Role) -> Callable[..., Awaitable[Principal]]:
    async def caller(request: Request, token: Token) -> Principal:
        principal: Principal | None = request.state.principal  # the guard looked the token up
        if principal is None:
            raise unknown_token()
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


def _invitation(token: Token, database: Store) -> str:
    with database.read() as connection:
        invited_bank(connection, token, clock(connection))
    return token


Applicant = Annotated[str, Depends(_invitation)]
