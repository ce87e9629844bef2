"""What the pages about the whole consortium show."""

from typing import Any

from sqlalchemy import Connection, func, select

from coordinator.access.directory import list_banks
from coordinator.access.principals import GONE
from coordinator.audit.reports import list_events, list_versions, of_bank
from coordinator.audit.selection import Selection
from coordinator.audit.spans import log_length
from coordinator.dashboard.session import Viewer
from coordinator.database.paging import page
from coordinator.database.tables import contributions, runs, versions
from coordinator.runs.downloads import current_file
from coordinator.runs.reports import describe_run
from coordinator.runs.states import LIVE
from coordinator.runs.stored import load_round, load_run, parse_release, parse_task, parse_terms
from coordinator.views import VersionView
from shared.accounting import epsilon_of
from shared.errors import NotFound
from shared.models.file import ModelFile

RUNS_PER_PAGE = 12
DECISIONS_SHOWN = 20

# Suggestions for the audit trail's filter, which takes any other kind too.
KINDS = (
    *("run.created", "run.finished", "run.failed", "run.cancelled", "round.aggregated", "round.abandoned"),
    *("release.accepted", "release.refused", "release.declined", "release.missed", "bank.flagged", "bank.dropped"),
    *("version.created", "version.held", "version.published", "review.decided", "principal.added"),
)


def overview(connection: Connection, viewer: Viewer, after: int) -> dict[str, Any]:
    members = [bank for bank in list_banks(connection, None) if bank.status not in GONE]
    visible = of_bank(select(*runs.c["number", "id"]), runs.c.id, viewer.only_bank)
    listed = page(connection, visible, runs.c.number, after, RUNS_PER_PAGE, lambda row: row.id, newest_first=True)
    held = select(func.count()).select_from(versions).filter_by(state="held")
    try:
        current = ModelFile.model_validate_json(current_file(connection, viewer.only_bank))
    except NotFound:
        current = None
    return {
        "current": current,
        "runs": [describe_run(connection, run, viewer.only_bank) for run in listed.items],
        "older": listed.next,
        "banks": [bank for bank in members if viewer.only_bank in (None, bank.name)],
        "members": len(members),
        "online": sum(bank.online for bank in members),
        "under_way": connection.scalar(select(func.count()).where(runs.c.state.in_(LIVE))),
        "held": connection.scalar(held) if viewer.may("see reviews") else 0,
        "events": log_length(connection),
    }


def banks(connection: Connection, viewer: Viewer) -> dict[str, Any]:
    return {"banks": [(bank, _lifetime(connection, bank.name)) for bank in list_banks(connection, viewer.only_bank)]}


def _lifetime(connection: Connection, bank: str) -> float | None:
    """The ε of the ledger's total, as the bank's latest signed release gives it."""
    own = select(*contributions.c["run", "body"]).where(contributions.c.bank == bank, contributions.c.sequence > 0)
    if (latest := connection.execute(own.order_by(contributions.c.sequence.desc()).limit(1)).first()) is None:
        return None
    delta = parse_terms(load_run(connection, latest.run).terms).options.delta
    return epsilon_of(min(parse_release(latest.body).lifetime_mu2, 1e12), delta)  # the bank chose the number


def reviews(connection: Connection) -> dict[str, Any]:
    decided = Selection(kind="review.decided", newest_first=True, limit=DECISIONS_SHOWN)
    return {
        "cases": [_case(connection, held) for held in list_versions(connection, Selection(), None, "held").items],
        "decisions": list_events(connection, decided, None).items,
    }


def _case(connection: Connection, version: VersionView) -> dict[str, Any]:
    held = load_round(connection, version.run, version.round)
    counted = select(*contributions.c["bank", "weight", "anomaly", "suspicion"]).filter_by(
        run=version.run, round=version.round, state="accepted"
    )
    releases = connection.execute(counted.order_by(contributions.c.anomaly.desc())).all()
    return {
        "version": version,
        "run": describe_run(connection, version.run),
        "releases": releases,
        "can_exclude": len(releases) > held.quorum and not parse_task(held.task).rosters,
    }
