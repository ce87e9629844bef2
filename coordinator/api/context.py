"""What handlers are given: the database, and a caller whose role has been checked."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from coordinator.access.enrolment import invited_bank
from coordinator.access.principals import unknown_token
from coordinator.access.roles import OPERATORS, REVIEWERS, STAFF, Principal, Role
from coordinator.api.waiting import Changes
from coordinator.database.connection import Database, clock
from shared.errors import Forbidden, Unauthenticated


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _changes(request: Request) -> Changes:
    changes: Changes = request.app.state.changes
    return changes


class _Bearer(HTTPBearer):
    def __init__(self) -> None:
        super().__init__(scheme_name="HTTPBearer", auto_error=False)

    async def token(self, request: HTTPConnection) -> str:
        if (bearer := await super().__call__(request)) is None:
            raise Unauthenticated("authentication is needed: send `Authorization: Bearer TOKEN`")
        return bearer.credentials


class _Token(_Bearer):
    async def __call__(self, request: HTTPConnection) -> Any:
        return await self.token(request)


class _Having(_Bearer):
    """The security scheme and the check of roles in one dependency, since every round pays for each."""

    def __init__(self, *roles: Role) -> None:
        super().__init__()
        self._roles = roles

    async def __call__(self, request: HTTPConnection) -> Any:
        await self.token(request)
        principal: Principal | None = request.state.principal  # the guard looked the token up
        if principal is None:
            raise unknown_token()
        if principal.role not in self._roles:
            wanted = " or ".join(self._roles)
            raise Forbidden(f"this call is for the role {wanted}, and {principal.name!r} is {principal.role}")
        return principal


Token = Annotated[str, Depends(_Token())]
Store = Annotated[Database, Depends(_database)]
Watch = Annotated[Changes, Depends(_changes)]

Anyone = Annotated[Principal, Depends(_Having(*STAFF, "member"))]
Staff = Annotated[Principal, Depends(_Having(*STAFF))]
Operator = Annotated[Principal, Depends(_Having(*OPERATORS))]
Reviewer = Annotated[Principal, Depends(_Having(*REVIEWERS))]
Member = Annotated[Principal, Depends(_Having("member"))]


def _invitation(token: Token, database: Store) -> str:
    with database.read() as connection:
        invited_bank(connection, token, clock(connection))
    return token


Applicant = Annotated[str, Depends(_invitation)]
