"""Turn templates into responses. Everything is escaped, and the policy lets no inline code or other site in."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError

from coordinator.dashboard.session import HOME
from shared.errors import Invalid, Refused, StorageError, Unauthenticated, explain
from shared.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class PageRoute(APIRoute):
    """A route for people: a refusal is a page, and a stranger is sent to sign in."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except Unauthenticated:
                response = go_to("/login")
            except (RequestValidationError, ValidationError) as error:
                response = render(request, "refused", Invalid.status, problem=explain(error))
            except Refused as error:
                response = render(request, "refused", error.status, problem=str(error))
            except StorageError:
                response = render(request, "refused", 503, problem="the coordinator cannot use its database just now")
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


def go_to(path: str = "") -> Response:
    return RedirectResponse(HOME + path, 303)


def render(request: Request, template: str, status: int = 200, /, **facts: object) -> Response:
    viewer = getattr(request.state, "viewer", None)
    return HTMLResponse(_templates().get_template(f"{template}.html").render(viewer=viewer, **facts), status)


@cache
def _templates() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"home": HOME, "software": __version__}
    templates.filters |= {"when": _when, "figure": figure, "percent": _percent}
    return templates


def _when(moment: datetime | str | None) -> str:
    if moment is None:
        return "–"
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return parsed.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")


def figure(value: float | None, style: str = ".3f") -> str:
    return "–" if value is None else format(value, style).replace("e-0", "e-").replace("-", "−")


def _percent(value: float | None) -> str:
    return figure(value, ".2%" if value and value < 0.01 else ".1%")
