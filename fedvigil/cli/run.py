"""`fedvigil run`: start and follow runs on a real coordinator."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from fedvigil.cli.plan import plan
from fedvigil.cli.progress import describe, show_round
from fedvigil.cli.run_options import with_run_options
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

if TYPE_CHECKING:
    from coordinator.views import RunView
    from fedvigil.remote import Remote

app = group("Start and follow runs on a coordinator.")

HELD = 3  # the exit code for a run that waits for a reviewer

app.command()(plan)


@app.command()
@with_run_options
def create(
    schema: Annotated[Path, Argument(metavar="SCHEMA.json", help="The agreed schema.")],
    options: dict[str, Any],
    name: Annotated[str | None, Option(metavar="TEXT")] = None,
    bank: Annotated[list[str] | None, Option(metavar="NAME", help="May be repeated. [default: all]")] = None,
    follow: Annotated[bool, Option("--watch", help="Follow the run to its end.")] = False,
    credential: CredentialFile = OPERATOR,
    as_json: AsJson = False,
) -> None:
    """Offer a run to the banks, and print its id."""
    with connect(credential) as remote:
        run = remote.create_run(schema, options, name=name, banks=bank)
        if follow:
            _watch(remote, run.id, as_json)
    print(run.model_dump_json() if as_json else run.id)


@app.command("list")
def list_runs(credential: CredentialFile = OPERATOR, as_json: AsJson = False) -> None:
    """List the runs, oldest first."""
    with connect(credential) as remote:
        show_table(remote.runs(), ("id", "name", "model", "state", "round", "published_version", "created_at"), as_json)


@app.command()
def show(run: RunId, credential: CredentialFile = OPERATOR, as_json: AsJson = False) -> None:
    """Show a run's state, metrics and ε."""
    with connect(credential) as remote:
        _show(remote.run(run), as_json)


@app.command()
def watch(run: RunId, credential: CredentialFile = OPERATOR, as_json: AsJson = False) -> None:
    """Follow a run. Exit with 0 if it finishes, 3 if it is held for review, and otherwise 1."""
    with connect(credential) as remote:
        _watch(remote, run, as_json)


@app.command()
def cancel(run: RunId, credential: CredentialFile = OPERATOR) -> None:
    """End a run. What the banks have spent stays spent."""
    with connect(credential) as remote:
        print(f"Run {run} is {remote.cancel(run).state}.")


@app.command()
def promote(run: RunId, version: Version, reason: Reason, credential: CredentialFile = OPERATOR) -> None:
    """Make a version the consortium's model. To roll back, promote an earlier one."""
    with connect(credential) as remote:
        remote.promote(run, version, reason)
    print(f"Version {version} of run {run} is the consortium's model.")


@app.command()
def download(
    out: Annotated[Path, Option(metavar="MODEL.json")],
    run: Annotated[str | None, Argument(metavar="[RUN]", help="[default: the consortium's current model]")] = None,
    credential: CredentialFile = OPERATOR,
) -> None:
    """Fetch a published model file, and check that the coordinator signed it."""
    from participant.client import signed_model

    with connect(credential) as remote:
        text = remote.model_file(run)
        file = signed_model(text, remote.credential.address.coordinator_key, run)
    out.write_text(text, encoding="utf-8")
    print(f"Wrote version {file.version} of run {file.run} to {out}.")


def _watch(remote: Remote, run: str, as_json: bool) -> None:
    for view in remote.follow(run):
        show_round(view)
    _show(view, as_json)
    raise Exit({"finished": 0, "held": HELD}.get(view.state, 1))


def _show(view: RunView, as_json: bool) -> None:
    if as_json:
        print(view.model_dump_json())
        return
    say(describe(view))
    if view.state == "held":
        print("\nA version waits for a reviewer; `fedvigil review list` has the evidence.")
