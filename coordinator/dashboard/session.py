"""Who is signed in. The cookie is the person's token, sealed with a key that only the coordinator's replicas share.

So nothing is stored, a stolen cookie is of no use at the API and soon expires, and revoking a token ends its sessions.
"""

import base64
import hmac
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from cryptography.fernet import Fernet, InvalidToken
from fastapi import Depends, Request, Response

from coordinator.access.principals import authenticate
from coordinator.access.roles import OPERATORS, REVIEWERS, STAFF, Principal, Role
from coordinator.api.context import Store
from coordinator.database.connection import Database
from shared.errors import Forbidden, Unauthenticated
from shared.network import is_loopback
from shared.signing import digest

HOME = "/dashboard"
COOKIE = "fedvigil_session"
SESSION_SECONDS = 8 * 3600

Act = Literal["see reviews", "review", "operate"]
ROLES: dict[Act, tuple[Role, ...]] = {"see reviews": STAFF, "review": REVIEWERS, "operate": OPERATORS}


@dataclass(frozen=True)
class Viewer(Principal):
    form_key: str = ""  # in each of this session's forms; another site cannot know it

    def may(self, act: Act) -> bool:
        return self.role in ROLES[act]

    def must(self, act: Act) -> None:
        if not self.may(act):
            raise Forbidden(f"this is for the role {' or '.join(ROLES[act])}, and {self.name!r} is {self.role}")


def begin(request: Request, response: Response, database: Database, token: str) -> None:
    with database.read() as connection:
        authenticate(connection, token)
    response.set_cookie(
        COOKIE,
        _seal(database).encrypt(token.encode()).decode(),
        path=HOME,
        httponly=True,
        samesite="strict",
        # Off loopback the browser speaks TLS, even where a proxy ends it before the coordinator.
        secure=request.url.scheme == "https" or not is_loopback(request.url.hostname or ""),
    )


def end(response: Response) -> None:
    response.delete_cookie(COOKIE, path=HOME)


def _seal(database: Database) -> Fernet:
    assert database.signer
    key = hmac.digest(database.signer.private_key.private_bytes_raw(), b"fedvigil dashboard session 1", "sha256")
    return Fernet(base64.urlsafe_b64encode(key))


def _viewer(request: Request, database: Store) -> Viewer:
    cookie = request.cookies.get(COOKIE, "")
    try:
        token = _seal(database).decrypt(cookie.encode(), ttl=SESSION_SECONDS).decode()
    except InvalidToken:
        raise Unauthenticated("sign in first") from None
    with database.read() as connection:
        principal = authenticate(connection, token)
    request.state.viewer = viewer = Viewer(principal.name, principal.role, form_key=digest(f"form {cookie}"))
    return viewer


async def _form(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Forbidden("the form was sent by another site; open the dashboard and try again")
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


SignedIn = Annotated[Viewer, Depends(_viewer)]
Form = Annotated[dict[str, str], Depends(_form)]


async def _own_form(viewer: SignedIn, form: Form) -> dict[str, str]:
    if not hmac.compare_digest(form.pop("form_key", "").encode(), viewer.form_key.encode()):
        raise Forbidden("the form belongs to another session; load the page again and retry")
    return form


OwnForm = Annotated[dict[str, str], Depends(_own_form)]
