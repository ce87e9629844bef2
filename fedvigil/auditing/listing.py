"""Print the audit log, or one of its tables."""

import json
import sys
from collections.abc import Mapping

from coordinator.audit.export import export, pages
from coordinator.audit.reading import open_to_read
from coordinator.audit.selection import Export, TableName, as_typed
from coordinator.views import EventView
from fedvigil.terminal import printable
from shared.errors import SettingsError
from shared.options.validation import validated


def print_log(location: str, table: TableName, format_: str, filters: Mapping[str, object]) -> None:
    if format_ == "text" and table != "events":
        raise SettingsError(f"only events print as text; for {table}, say --format csv or --format jsonl")
    asked = validated(Export, as_typed(filters) | {"format": "jsonl" if format_ == "text" else format_}, "--")
    with open_to_read(location) as database:
        if format_ == "text":
            for events in pages(database, table, asked, None):
                sys.stdout.writelines(f"{printable(_line(event))}\n" for event in events)
        else:
            sys.stdout.buffer.writelines(piece.encode() for piece in export(database, table, asked, None))


def _line(event: EventView) -> str:
    place = {"run": event.run, "round": event.round, "version": event.version, "bank": event.bank, "by": event.actor}
    # Hashes and nested details would drown the line; the other formats have them.
    brief = {
        name: float(f"{value:.4g}") if isinstance(value, float) else value
        for name, value in (place | event.details).items()
        if isinstance(value, str | int | float) and not name.endswith("_hash")
    }
    facts = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in brief.items())
    return f"{event.sequence:>6}  {event.at}  {event.kind:<18} {facts}"
