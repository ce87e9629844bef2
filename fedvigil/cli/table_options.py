"""The flags that say how a file is written, and which columns of a log mean what."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fedvigil.cli.flags import with_flags

if TYPE_CHECKING:
    from participant.tables import Source


def _reading(
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="gb18030, cp1252, utf-16, ... [default: utf-8]")
    ] = None,
    separator: Annotated[str | None, Option(metavar="CHAR", help="Between cells, if not found by itself.")] = None,
    header_line: Annotated[int | None, Option(metavar="N", help="Where the header is, if not found by itself.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")] = None,
) -> dict[str, Any]:
    return {name: value for name, value in locals().items() if value is not None}


def _log(
    time: Annotated[str | None, Option(metavar="COLUMN", help="A log's time column. [default: time]")] = None,
    account: Annotated[str | None, Option(metavar="COLUMN", help="Its account or payer. [default: account]")] = None,
    counterparty: Annotated[
        str | None, Option(metavar="COLUMN", help="The other side. [default: counterparty]")
    ] = None,
    amount: Annotated[str | None, Option(metavar="COLUMN", help="[default: amount]")] = None,
    direction: Annotated[str | None, Option(metavar="COLUMN", help="Says in or out (credit or debit).")] = None,
    amounts: Annotated[str | None, Option(metavar="KIND", help="Or else: payments, signed or transfers.")] = None,
    time_zone: Annotated[str | None, Option(metavar="NAME", help="The bank's. [default: UTC]")] = None,
    time_unit: Annotated[
        str | None, Option(metavar="UNIT", help="day, hour, second, millisecond, spreadsheet.")
    ] = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="Use only transactions before this.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Earlier transactions are history only.")] = None,
    accounts: Annotated[Path | None, Option(metavar="FILE", help="The bank's accounts, with their labels.")] = None,
    accounts_key: Annotated[str | None, Option(metavar="COLUMN", help="That file's account column.")] = None,
) -> dict[str, Any]:
    return {name: value for name, value in locals().items() if value is not None}


with_reading_options = with_flags("reading", _reading)
with_log_options = with_flags("log", _log)


def source_of(file: Path, reading: dict[str, Any], log: dict[str, Any] | None = None) -> Source:
    """Flags win over what a TOML source says."""
    from participant.tables.source import as_source, parse_source

    given = as_source(file)
    fields = dict(given) | reading
    if log:
        fields["log"] = (dict(given.log) if given.log else {}) | log
        if "accounts" in log:
            shared = {name: value for name, value in reading.items() if name == "encoding"}
            fields["log"]["accounts"] = source_of(log["accounts"], shared)
    return parse_source(fields, "the options")
