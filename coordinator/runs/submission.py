"""Start and cancel runs."""

from typing import Any

from sqlalchemy import func, insert, select

from coordinator.audit.log import record
from coordinator.database.connection import Transaction
from coordinator.database.tables import principals, run_banks, runs
from coordinator.runs.drawing import draw_terms
from coordinator.runs.rounds import end_run, open_offer
from coordinator.runs.states import LIVE
from coordinator.runs.stored import load_run
from coordinator.views import RunRequest
from shared.errors import Conflict, Invalid, SettingsError
from shared.options.registry import AGGREGATORS
from shared.signing import digest
from shared.version import __version__

MAX_LIVE_RUNS = 20


def submit_run(transaction: Transaction, actor: str, request: RunRequest) -> str:
    connection = transaction.connection
    if (connection.scalar(select(func.count()).where(runs.c.state.in_(LIVE))) or 0) >= MAX_LIVE_RUNS:
        raise Conflict(f"{MAX_LIVE_RUNS} runs are under way, which is the limit; wait for one, or cancel one")
    active = list(connection.scalars(select(principals.c.name).filter_by(role="member", status="active")))
    if unknown := sorted(set(request.banks or ()) - set(active)):
        raise Invalid(f"{unknown} are not active members; GET /v1/banks lists them")
    try:
        terms = draw_terms(request.agreed_schema, request.options, request.banks or active)
    except SettingsError as error:
        raise Invalid(str(error)) from None

    text, run = terms.model_dump_json(), terms.run
    start = {"state": "running", "round": 0, "revision": 0, "created_by": actor, "created_at": transaction.now}
    connection.execute(insert(runs).values(id=run, name=request.name, terms=text, **start))
    invited = {"run": run, "state": "invited", "absent": False, "flagged": False}
    connection.execute(insert(run_banks), [{**invited, "bank": bank} for bank in terms.banks])
    options = terms.options.model_dump(mode="json")
    facts: dict[str, Any] = {"terms_hash": digest(text), "software": __version__}
    record(transaction, "run.created", actor, run=run, name=request.name, options=options, **facts)
    if len(terms.groups) == 1 and AGGREGATORS[terms.options.aggregator].is_robust:
        note = "All banks are in one secure sum, so no robust rule applies: the tolerance for dishonest banks is 0."
        record(transaction, "run.note", run=run, text=note)
    open_offer(transaction, terms)
    return run


def cancel_run(transaction: Transaction, actor: str, run: str) -> None:
    state = load_run(transaction.connection, run).state
    if state in LIVE:
        end_run(transaction, run, "cancelled", f"cancelled by {actor}", actor)
    elif state != "cancelled":
        raise Conflict(f"run {run} has already {state}")
