"""The text of model files, for those who may have them."""

from sqlalchemy import Connection

from coordinator.runs.reports import visible_run
from coordinator.runs.versions import current_version, load_version
from shared.errors import Forbidden, NotFound


def version_file(connection: Connection, run: str, number: int | None, only_bank: str | None) -> str:
    """A given version, or else the run's published one."""
    found = visible_run(connection, run, only_bank)
    if (number := number or found.published_version) is None:
        raise NotFound(f"run {run} is {found.state}, and has published no version")
    version = load_version(connection, run, number)
    if only_bank and version.state != "accepted":
        raise Forbidden(f"version {number} of run {run} is {version.state}, so members cannot fetch it")
    return str(version.file)


def current_file(connection: Connection, only_bank: str | None) -> str:
    if (version := current_version(connection)) is None:
        raise NotFound("no version has been published yet; finish a run first")
    try:
        return version_file(connection, version.run, version.number, only_bank)
    except NotFound:
        raise NotFound("the current model is from a run that this bank was not in; take part in the next one") from None
