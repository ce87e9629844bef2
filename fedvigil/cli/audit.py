"""`fedvigil audit`: check and read a coordinator's database."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fedvigil.cli.services import group

app = group("Check and read the audit log.")

Location = Annotated[str, typer.Argument(metavar="DATABASE", help="A SQLite file or a database URL. It is only read.")]


@app.command()
def verify(
    database: Location,
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="The coordinator's public key in hex, or a PEM file.")
    ] = None,
    receipts: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A bank's ledger or exported receipts; may be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as one JSON object.")] = False,
) -> None:
    """Check the chain and signatures, recompute every ε and replay every aggregation. Exit with 1 on any fault."""
    from coordinator.audit.verify import verify_database
    from fedvigil.auditing.evidence import read_key, read_receipts
    from fedvigil.auditing.wording import describe

    kept = [receipt for path in receipts or () for receipt in read_receipts(path)]
    verdict = verify_database(database, None if key is None else read_key(key), kept)
    print(verdict.model_dump_json() if as_json else describe(verdict))
    raise typer.Exit(0 if verdict.ok else 1)


@app.command()
def log(
    database: Location,
    table: Annotated[Literal["events", "contributions", "versions", "epsilon"], typer.Option()] = "events",
    run: Annotated[str | None, typer.Option(metavar="ID")] = None,
    bank: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    version: Annotated[int | None, typer.Option(metavar="N")] = None,
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Such as release.refused.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC unless it names a zone.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    format_: Annotated[
        Literal["text", "csv", "jsonl"] | None, typer.Option("--format", help="By default text for events, else csv.")
    ] = None,
) -> None:
    """Print the audit log or one of its tables. This checks nothing: `verify` does."""
    from fedvigil.auditing.listing import print_log

    filters = {"run": run, "bank": bank, "version": version, "kind": kind, "since": since, "until": until}
    print_log(database, table, format_ or ("text" if table == "events" else "csv"), filters)


@app.command()
def dashboard(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="What a demo or a simulation left behind.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")] = 0,
) -> None:
    """Serve the dashboard of a demo or a simulation, to this machine only. A real coordinator serves its own."""
    from fedvigil.simulator.showing import show

    show(folder, port)


@app.command("receipts")
def export_receipts(ledger: Annotated[Path, typer.Argument(metavar="LEDGER", help="The bank's ledger.db.")]) -> None:
    """Print a bank's receipts as JSON Lines, for an auditor. The ledger itself holds secrets and should stay home."""
    from fedvigil.auditing.evidence import read_receipts

    for receipt in read_receipts(ledger):
        print(receipt.model_dump_json())
