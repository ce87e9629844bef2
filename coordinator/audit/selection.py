"""Which rows of the audit tables a caller asks for."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field

from shared.message import Name
from shared.protocol.terms import RunId

Moment = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 2, tzinfo=UTC), le=datetime(9000, 1, 1, tzinfo=UTC))]
Cursor = Annotated[int, Field(ge=-1, lt=2**31)]
Kind = Annotated[str, Field(pattern=r"^[a-z_.]{1,40}$")]

TableName = Literal["events", "contributions", "versions", "epsilon"]
ExportFormat = Literal["csv", "jsonl"]

LARGEST_PAGE = 1000


class Paging(BaseModel, extra="forbid"):
    after: Cursor = Field(-1, description="The `next` of the page before")
    limit: int = Field(100, ge=1, le=LARGEST_PAGE)


class Filters(BaseModel, extra="forbid"):
    run: RunId | None = None
    bank: Name | None = None
    version: int | None = Field(None, ge=1, lt=2**31, description="A version's number within its run")
    kind: Kind | None = Field(None, description="Such as `release.refused`; for events only")
    since: Moment | None = Field(None, description="From this time on, as in 2026-03-01T00:00:00Z")
    until: Moment | None = Field(None, description="Before this time")


class Selection(Paging, Filters):
    newest_first: bool = False


class Export(Filters):
    format: ExportFormat = "csv"
    after: Cursor = Field(-1, description="For events: the last sequence that an earlier export held")


def as_typed(filters: Mapping[str, object]) -> dict[str, object]:
    """Filters as people give them: an empty one is none, and a date or a time without a zone is in UTC."""
    given = {name: value for name, value in filters.items() if value not in (None, "")}
    return given | {name: _in_utc(str(given[name])) for name in ("since", "until") if name in given}


def _in_utc(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return text  # for the selection to refuse, by name
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
