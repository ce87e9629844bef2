"""Whole audit tables as CSV or JSON Lines, a page at a time, so that no export is ever held in memory."""

import csv
import io
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from coordinator.audit.reports import list_contributions, list_events, list_spending, list_versions
from coordinator.audit.selection import LARGEST_PAGE, Export, Selection, TableName
from coordinator.database.connection import Database
from coordinator.views import ContributionView, EventView, Page, Spending, VersionView
from shared.guarantee import Guarantee

Lister = Callable[[Connection, Selection, str | None], Page[Any]]

TABLES: dict[TableName, tuple[Lister, Sequence[str]]] = {
    "events": (list_events, [*EventView.model_fields]),
    "contributions": (list_contributions, [*ContributionView.model_fields]),
    "versions": (list_versions, [*VersionView.model_fields]),
    "epsilon": (
        list_spending,
        [*(name for name in Spending.model_fields if name != "privacy"), *Guarantee.model_fields],
    ),
}
MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}

# With the apostrophe among them, dropping one leading apostrophe always gives the text back.
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def pages(database: Database, table: TableName, asked: Export, only_bank: str | None) -> Iterator[list[Any]]:
    """Each page is a read of its own, so a slow download holds no connection."""
    chosen = Selection(**asked.model_dump(exclude={"format"}), limit=LARGEST_PAGE)
    while True:
        with database.read() as connection:
            found = TABLES[table][0](connection, chosen, only_bank)
        yield found.items
        if found.next is None:
            return
        chosen = chosen.model_copy(update={"after": found.next})


def export(database: Database, table: TableName, asked: Export, only_bank: str | None) -> Iterator[str]:
    columns = TABLES[table][1]
    header = _csv([columns])
    for items in pages(database, table, asked, only_bank):
        if asked.format == "jsonl":
            yield "".join(f"{item.model_dump_json()}\n" for item in items)
        else:
            yield header + _csv(_cells(item, columns) for item in items)
            header = ""


def _cells(item: BaseModel, columns: Sequence[str]) -> list[object]:
    fields = item.model_dump(mode="json")
    fields |= fields.get("privacy", {})
    return [_cell(fields[name]) for name in columns]


def _cell(value: object) -> object:
    """Text that a spreadsheet would run gets an apostrophe, which makes it stay text."""
    if isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, str) and unicodedata.normalize("NFKC", value).lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons finds no new cell inside a name.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
