"""`fedvigil audit`: check and read a coordinator's database."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Check and read the audit log.", rich_markup_mode=None)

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
    from fedvigil.auditing import describe, read_key, read_receipts

    kept = [receipt for path in receipts or () for receipt in read_receipts(path)]
    verdict = verify_database(database, None if key is None else read_key(key), kept)
    print(verdict.model_dump_json() if as_json else describe(verdict))
    raise typer.Exit(0 if verdict.ok else 1)


@app.command("receipts")
def export_receipts(ledger: Annotated[Path, typer.Argument(metavar="LEDGER", help="The bank's ledger.db.")]) -> None:
    """Print a bank's receipts as JSON Lines, for an auditor. The ledger itself holds secrets and should stay home."""
    from fedvigil.auditing import read_receipts

    for receipt in read_receipts(ledger):
        print(receipt.model_dump_json())
