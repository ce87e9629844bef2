"""`fedvigil`: every command, and one place where errors become messages."""

import sys
from typing import Annotated

import typer

from fedvigil.cli import audit, coordinator, participant, review, run
from fedvigil.cli.demo import demo
from fedvigil.cli.export import export
from fedvigil.cli.features import features
from fedvigil.cli.schema import schema
from fedvigil.cli.score import score
from fedvigil.cli.simulate import simulate
from fedvigil.startup import start_quickly
from shared.errors import FedvigilError
from shared.version import __version__

# Plain help: drawing it with Rich takes longer than all the rest of the start.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (demo, simulate, score, export, schema, features):
    app.command()(command)
for group in (coordinator, participant, run, review, audit):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2])


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"fedvigil {__version__}")
        raise typer.Exit


@app.callback()
def fedvigil(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Banks train one fraud or money-laundering model together without sharing a record."""


def main() -> None:
    start_quickly()
    try:
        app(prog_name="fedvigil")
    except FedvigilError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
