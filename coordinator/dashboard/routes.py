"""The dashboard's addresses. Its buttons call the very functions that the API calls."""

from pathlib import Path as File
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse

from coordinator.api import audit
from coordinator.api.context import Store
from coordinator.api.versions import Number, StoredJson
from coordinator.audit.reports import list_events
from coordinator.audit.selection import Cursor, Export, Selection, TableName, as_typed
from coordinator.audit.spans import log_length
from coordinator.dashboard import consortium, session
from coordinator.dashboard.model_card import model_card
from coordinator.dashboard.rendering import PageRoute, go_to, render
from coordinator.dashboard.run_page import run_page
from coordinator.dashboard.session import HOME, Form, OwnForm, SignedIn
from coordinator.review.decisions import decide
from coordinator.runs.downloads import version_file
from coordinator.runs.submission import cancel_run
from coordinator.runs.versions import publish
from coordinator.views import Decision, Explained
from shared.errors import Unauthenticated
from shared.protocol.terms import RunId

After = Annotated[Cursor, Query()]
Asset = Annotated[Literal["dashboard.css", "charts.css", "print.css", "dashboard.js", "icon.svg"], Path()]

EVENTS_PER_PAGE = 50

router = APIRouter(include_in_schema=False, route_class=PageRoute)


@router.get("/")
@router.get(f"{HOME}/")
def front_door() -> Response:
    return go_to()


@router.get(HOME + "/static/{name}")
def asset(name: Asset) -> Response:
    return FileResponse(File(__file__).with_name("static") / name, headers={"Cache-Control": "max-age=3600"})


@router.get(f"{HOME}/login")
def login(request: Request) -> Response:
    return render(request, "login", is_refused=False)


@router.post(f"{HOME}/login")
def sign_in(request: Request, form: Form, database: Store) -> Response:
    response = go_to()
    try:
        session.begin(request, response, database, form.get("token", "").strip())
    except Unauthenticated:
        return render(request, "login", 401, is_refused=True)
    return response


@router.post(f"{HOME}/logout")
def sign_out(form: OwnForm) -> Response:
    session.end(response := go_to("/login"))
    return response


@router.get(f"{HOME}/pulse")
def pulse(viewer: SignedIn, database: Store) -> Response:
    """It changes whenever the log grows, so that an open page knows when to look again."""
    with database.read() as connection:
        return PlainTextResponse(str(log_length(connection)))


@router.get(HOME)
def overview(request: Request, viewer: SignedIn, database: Store, after: After = -1) -> Response:
    with database.snapshot() as connection:
        return render(request, "overview", **consortium.overview(connection, viewer, after))


@router.get(f"{HOME}/banks")
def banks(request: Request, viewer: SignedIn, database: Store) -> Response:
    with database.snapshot() as connection:
        return render(request, "banks", **consortium.banks(connection, viewer))


@router.get(f"{HOME}/reviews")
def reviews(request: Request, viewer: SignedIn, database: Store) -> Response:
    viewer.must("see reviews")
    with database.snapshot() as connection:
        return render(request, "reviews", **consortium.reviews(connection))


@router.get(HOME + "/runs/{run}")
def run(request: Request, run: RunId, viewer: SignedIn, database: Store) -> Response:
    with database.snapshot() as connection:
        return render(request, "run", **run_page(connection, run, viewer.only_bank))


@router.post(HOME + "/runs/{run}/cancel")
def cancel(run: RunId, form: OwnForm, viewer: SignedIn, database: Store) -> Response:
    viewer.must("operate")
    with database.write() as transaction:
        cancel_run(transaction, viewer.name, run)
    return go_to(f"/runs/{run}")


@router.get(HOME + "/runs/{run}/versions/{number}")
def card(request: Request, run: RunId, number: Number, viewer: SignedIn, database: Store) -> Response:
    with database.snapshot() as connection:
        return render(request, "card", **model_card(connection, run, number, viewer.only_bank))


@router.get(HOME + "/runs/{run}/versions/{number}/model.json")
def model(run: RunId, number: Number, viewer: SignedIn, database: Store) -> Response:
    with database.read() as connection:
        text = version_file(connection, run, number, viewer.only_bank)
    return StoredJson(text, headers={"Content-Disposition": f'attachment; filename="model-{run}-{number}.json"'})


@router.post(HOME + "/runs/{run}/versions/{number}/promote")
def promote(run: RunId, number: Number, form: OwnForm, viewer: SignedIn, database: Store) -> Response:
    viewer.must("operate")
    with database.write() as transaction:
        publish(transaction, run, number, viewer.name, Explained.model_validate(form).reason)
    return go_to(f"/runs/{run}/versions/{number}")


@router.post(HOME + "/runs/{run}/versions/{number}/review")
def review(run: RunId, number: Number, form: OwnForm, viewer: SignedIn, database: Store) -> Response:
    viewer.must("review")
    if form.get("verdict") != "exclude":
        form.pop("bank", None)  # the form sends its choice of bank whichever button was pressed
    with database.write() as transaction:
        decide(transaction, viewer.name, run, number, Decision.model_validate(form))
    return go_to("/reviews")


@router.get(f"{HOME}/audit")
def trail(request: Request, viewer: SignedIn, database: Store) -> Response:
    filters = as_typed(request.query_params)
    chosen = Selection.model_validate(filters | {"limit": EVENTS_PER_PAGE, "newest_first": True})
    filters.pop("after", None)
    with database.read() as connection:
        events = list_events(connection, chosen, viewer.only_bank)
    return render(request, "trail", events=events, chosen=chosen, filters=filters, kinds=consortium.KINDS)


@router.get(HOME + "/audit/{table}")
def export(request: Request, table: TableName, viewer: SignedIn, database: Store) -> Response:
    return audit.download(table, Export.model_validate(as_typed(request.query_params)), viewer, database)
