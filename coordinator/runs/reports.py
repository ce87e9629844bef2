"""Runs and rounds as the API shows them. `only_bank` is a member's name: it then sees no other bank's figures."""

import json
from typing import Any

from sqlalchemy import Connection, and_, bindparam, func, select

from coordinator.database.paging import page
from coordinator.database.tables import AnyRow, audit_events, contributions, rounds, run_banks, runs
from coordinator.runs.states import BY_BANK
from coordinator.runs.stored import no_such_run, parse_terms, spending, worst_guarantee
from coordinator.views import Page, RoundView, RunBank, RunSummary, RunView
from shared.evaluation import Evaluation
from shared.guarantee import Guarantee

_RUN = bindparam("run", type_=runs.c.id.type)
_RUNS = select(runs, rounds.c.stage).join(rounds, and_(rounds.c.run == runs.c.id, rounds.c.number == runs.c.round))
_MEMBERS_RUNS = _RUNS.where(runs.c.id.in_(select(run_banks.c.run).filter_by(bank=bindparam("bank"))))
_ONE_VISIBLE = {False: _RUNS.where(runs.c.id == _RUN), True: _MEMBERS_RUNS.where(runs.c.id == _RUN)}  # by is_member
_BANKS = select(run_banks).filter_by(run=_RUN).order_by(run_banks.c.bank)
_REFUSALS = select(contributions.c.bank, func.count()).filter_by(run=_RUN, state="refused").group_by("bank")
_NOTES = select(audit_events.c.details).filter_by(run=_RUN, kind="run.note").order_by(audit_events.c.sequence)
_LEAST_TOLERANCE = select(func.min(rounds.c.tolerance)).where(rounds.c.run == _RUN)
_EVALUATIONS = select(rounds.c.evaluation).filter_by(run=_RUN).where(rounds.c.evaluation.is_not(None))
_LATEST_EVALUATION = _EVALUATIONS.order_by(rounds.c.number.desc()).limit(1)


def list_runs(connection: Connection, only_bank: str | None, after: int, limit: int) -> Page[RunSummary]:
    def view(row: AnyRow) -> RunSummary:
        return RunSummary(**_summary(row, only_bank))

    query = _RUNS if only_bank is None else _MEMBERS_RUNS.params(bank=only_bank)
    return page(connection, query, runs.c.number, after, limit, view)


def visible_run(connection: Connection, run: str, only_bank: str | None) -> AnyRow:
    if row := connection.execute(_ONE_VISIBLE[only_bank is not None], {"run": run, "bank": only_bank}).first():
        return row
    raise no_such_run(run)


def describe_run(connection: Connection, run: str, only_bank: str | None = None) -> RunView:
    row = visible_run(connection, run, only_bank)
    terms, spent = parse_terms(row.terms), spending(connection, run)
    of_run = {"run": run}
    refused = {row.bank: row[1] for row in connection.execute(_REFUSALS, of_run)}
    banks = [
        RunBank(
            bank=member.bank,
            state=member.state,
            reason=member.reason,
            flagged=member.flagged,
            refused=refused.get(member.bank, 0),
            privacy=Guarantee.of(terms, *spent.get(member.bank, (0.0, 0.0))),
        )
        for member in connection.execute(_BANKS, of_run)
        if only_bank in (None, member.bank)
    ]
    return RunView(
        **_summary(row, only_bank),
        options=terms.options,
        privacy=worst_guarantee(terms, spent),
        tolerance=connection.scalar(_LEAST_TOLERANCE, of_run),
        evaluation=_evaluation(connection.scalar(_LATEST_EVALUATION, of_run), only_bank),
        banks=banks,
        notes=[json.loads(details)["text"] for details in connection.scalars(_NOTES, of_run)],
    )


def list_rounds(connection: Connection, run: str, only_bank: str | None, after: int, limit: int) -> Page[RoundView]:
    def view(row: AnyRow) -> RoundView:
        return RoundView(**row._asdict() | {"evaluation": _evaluation(row.evaluation, only_bank)})

    visible_run(connection, run, only_bank)
    query = select(*rounds.c[tuple(RoundView.model_fields)]).filter_by(run=run)
    return page(connection, query, rounds.c.number, after, limit, view)


def _summary(row: AnyRow, only_bank: str | None) -> dict[str, Any]:
    stored = {name: value for name, value in row._asdict().items() if name in RunSummary.model_fields}
    if only_bank and row.reason:
        stored["reason"] = row.reason.partition(BY_BANK)[0]
    return stored | {"model": parse_terms(row.terms).options.model}


def _evaluation(text: str | None, only_bank: str | None) -> Evaluation | None:
    if text is None:
        return None
    evaluation = Evaluation.model_validate_json(text)
    return evaluation if only_bank is None else evaluation.seen_by(only_bank)
