"""What the commands for a real consortium share: their common flags, and how they print."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

    from fedvigil.remote import Remote

HERE, OPERATOR = Path(), Path("operator.json")

Home = Annotated[Path, typer.Option(metavar="DIR", envvar="FEDVIGIL_HOME", help="The service's settings and state.")]
CredentialFile = Annotated[Path, typer.Option(metavar="FILE", envvar="FEDVIGIL_CREDENTIAL", help="Who is calling.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Goes into the audit log.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Wait = Annotated[float, typer.Option(metavar="SECONDS", help="Keep asking for so long.")]
RunId = Annotated[str, typer.Argument(metavar="RUN")]
Version = Annotated[int, typer.Argument(metavar="VERSION")]


def group(purpose: str) -> typer.Typer:
    return typer.Typer(no_args_is_help=True, help=purpose, rich_markup_mode=None)


def connect(credential: Path) -> Remote:
    from fedvigil.remote import Remote

    return Remote(credential)


def say(text: str) -> None:
    """Print text that holds other people's words."""
    from fedvigil.terminal import printable

    print("\n".join(map(printable, text.split("\n"))))


def show_table(items: Sequence[BaseModel], columns: Iterable[str], as_json: bool = False) -> None:
    if as_json:
        print(f"[{','.join(item.model_dump_json() for item in items)}]")
        return
    names = list(columns)
    rows = [[name.replace("_", " ").upper() for name in names], *([_cell(getattr(i, n)) for n in names] for i in items)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows))


def _cell(value: object) -> str:
    from datetime import datetime

    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M} UTC"
    return "-" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)
