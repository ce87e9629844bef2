"""`fedvigil review`: decide on versions that a business rule has held."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fedvigil.cli.services import (
    OPERATOR,
    AsJson,
    CredentialFile,
    Reason,
    RunId,
    Version,
    connect,
    group,
    say,
    show_table,
)

app = group("Decide on versions that are held for review.")


@app.command("list")
def list_held(credential: CredentialFile = OPERATOR, as_json: AsJson = False) -> None:
    """Show each held version, with the evidence."""
    with connect(credential) as remote:
        held = remote.held()
    if as_json:
        show_table(held, (), as_json)
        return
    for version in held:
        say(f"Run {version.run}, version {version.number} (round {version.round})")
        for hit in version.hits:
            say(f"  {hit.evidence}")
    if not held:
        print("Nothing awaits review.")


@app.command()
def approve(run: RunId, version: Version, reason: Reason, credential: CredentialFile = OPERATOR) -> None:
    """Accept the version, and let the run go on."""
    _decide(credential, run, version, "approve", reason)


@app.command()
def reject(run: RunId, version: Version, reason: Reason, credential: CredentialFile = OPERATOR) -> None:
    """Reject the version, and end the run."""
    _decide(credential, run, version, "reject", reason)


@app.command()
def exclude(
    run: RunId,
    version: Version,
    bank: Annotated[str, Argument(metavar="BANK")],
    reason: Reason,
    credential: CredentialFile = OPERATOR,
) -> None:
    """Drop a bank from the run, and aggregate the others' stored releases again. It costs no privacy."""
    _decide(credential, run, version, "exclude", reason, bank)


def _decide(credential: Path, run: str, version: int, verdict: str, reason: str, bank: str | None = None) -> None:
    with connect(credential) as remote:
        print(f"Recorded. Run {run} is {remote.review(run, version, verdict, reason, bank).state}.")
