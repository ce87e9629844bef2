"""What a version's printable model card says."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, func, select

from coordinator.audit.reports import list_events, list_spending, list_versions
from coordinator.audit.selection import LARGEST_PAGE, Selection
from coordinator.dashboard.drivers import drivers_of
from coordinator.dashboard.quality import precision_recall
from coordinator.database.tables import contributions, rounds
from coordinator.runs.downloads import version_file
from coordinator.runs.reports import describe_run
from coordinator.runs.versions import current_version
from coordinator.views import EventView
from shared.models.file import ModelFile


def model_card(connection: Connection, run: str, number: int, only_bank: str | None) -> dict[str, Any]:
    text = version_file(connection, run, number, only_bank)
    file, chosen = ModelFile.model_validate_json(text), Selection(run=run, version=number)
    [version] = list_versions(connection, chosen, only_bank).items
    current = current_version(connection)
    counted = select(func.count(contributions.c.bank.distinct())).filter_by(run=run, state="accepted")
    tolerances = select(func.min(rounds.c.tolerance)).filter_by(run=run).where(rounds.c.number <= version.round)

    def events(kind: str) -> list[EventView]:
        return list_events(connection, Selection(run=run, kind=kind, limit=LARGEST_PAGE), only_bank).items

    return {
        "file": file,
        "version": version,
        "run": describe_run(connection, run, only_bank),
        "is_current": current is not None and current.id == version.id,
        "contributors": connection.scalar(counted.where(contributions.c.round.between(1, version.round))),
        "tolerance": connection.scalar(tolerances),
        "spent": {it.bank: it.privacy.epsilon for it in list_spending(connection, chosen, only_bank).items},
        "decisions": [event for event in events("review.decided") if (event.version or 0) <= number],
        "publications": [event for event in events("version.published") if event.version == number],
        "curve": precision_recall(file.evaluation),
        "drivers": drivers_of(text),
        "printed_at": datetime.now(UTC),
    }
