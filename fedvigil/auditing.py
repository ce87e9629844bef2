"""An auditor at a terminal: the key and receipts that they bring, and the log and the verdict in words."""

import json
import re
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from pydantic import ValidationError

from coordinator.audit.export import export, pages
from coordinator.audit.reading import open_to_read
from coordinator.audit.selection import Export, TableName, as_typed
from coordinator.audit.verdict import Verdict
from coordinator.views import EventView
from shared.errors import SettingsError, explain
from shared.signing import Signed, Signer

SQLITE_MAGIC = b"SQLite format 3\0"
FAULTS_SHOWN = 10


def read_key(given: str) -> str:
    """A public key in hex, as given or from the coordinator's own key file."""
    if re.fullmatch(r"[0-9a-fA-F]{64}", given):
        return given.lower()
    try:
        return Signer.from_pem(Path(given).read_bytes()).public_key
    except (OSError, ValueError, TypeError, SettingsError):
        raise SettingsError("--key is neither 64 hex digits nor the coordinator's PEM key file; give one") from None


def read_receipts(path: Path) -> list[Signed]:
    with path.open("rb") as file:
        is_ledger = file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC
    if is_ledger:
        from participant.privacy.ledger import Ledger

        with closing(Ledger(path, writer=False)) as ledger:
            receipts = ledger.receipts()
    else:
        try:
            receipts = [Signed.model_validate_json(line) for line in path.read_bytes().splitlines() if line.strip()]
        except ValueError:
            raise SettingsError(f"{path} is neither a ledger nor the output of `fedvigil audit receipts`") from None
    if not receipts:
        raise SettingsError(f"{path} holds no receipts, so it would vouch for nothing; name another bank's")
    return receipts


def printable(text: str) -> str:
    """Text from a database, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_log(location: str, table: TableName, format_: str, filters: Mapping[str, object]) -> None:
    if format_ == "text" and table != "events":
        raise SettingsError(f"only events print as text; for {table}, say --format csv or --format jsonl")
    try:
        asked = Export.model_validate(as_typed(filters) | {"format": "jsonl" if format_ == "text" else format_})
    except ValidationError as error:
        raise SettingsError(f"--{explain(error)}") from None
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


def describe(verdict: Verdict) -> str:
    return "\n".join(map(printable, _passed(verdict) if verdict.ok else _failed(verdict)))


def _failed(verdict: Verdict) -> list[str]:
    first, *others = verdict.faults
    lines = [f"FAILED: {first}", *(f"  also {fault}" for fault in others[: FAULTS_SHOWN - 1])]
    if len(verdict.faults) > FAULTS_SHOWN:
        lines.append("  and more; --json lists them")
    if first.check == "tables":
        lines.append(f"Either the row was tampered with, or the log was cut off after event {verdict.checked.events}.")
    elif first.check in ("chain", "receipts"):
        lines.append("The tables, ε and versions were not checked: that takes a sound log.")
    return lines


def _passed(verdict: Verdict) -> list[str]:
    checked, deviation = verdict.checked, verdict.largest_deviation
    epsilons = [spent.epsilon for spent in verdict.spent if spent.epsilon is not None]
    spending = [f"at most {max(epsilons):.4g} for one bank in one run"] if epsilons else []
    if exposed := {spent.run for spent in verdict.spent if spent.epsilon is None}:
        spending.append(f"privacy was OFF in {len(exposed)} of the runs")
    return [
        "Verified: no fault found.",
        f"  log       {checked.events:,} events, chained and signed; the last hash is {verdict.head}",
        f"  key       {verdict.key}" + ("" if verdict.is_key_pinned else " (the log's own word; pin it with --key)"),
        f"  receipts  {checked.receipts:,} match"
        if checked.receipts
        else "  receipts  none given; only --receipts can expose a log that its own coordinator rewrote",
        f"  releases  {checked.releases:,} signed by their banks; runs: {checked.runs:,}",
        f"  ε         recomputed: {'; '.join(spending) or 'nothing was spent'}",
        f"  replay    {checked.rounds:,} rounds and {checked.versions:,} versions reproduced "
        + (f"to within {deviation:.1g} of their size" if deviation else "bit for bit"),
    ]
