"""`fedvigil coordinator`: run the coordinator, and decide who may call it."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fedvigil.cli.services import HERE, OPERATOR, AsJson, CredentialFile, Home, Reason, Wait, connect, group, show_table
from shared.errors import SettingsError

if TYPE_CHECKING:
    from fedvigil.hosting.coordinator import CoordinatorHome

app = group("Run a consortium's coordinator.")

Name = Annotated[str, Argument(metavar="NAME")]
Url = Annotated[str | None, Option("--url", metavar="URL", help="Where banks reach it, if the settings do not say.")]


def _open(home: Path, url: str | None = None) -> CoordinatorHome:
    from fedvigil.hosting.coordinator import CoordinatorHome

    if url is None:
        return CoordinatorHome(home)
    opened, file = CoordinatorHome(home, url=url), home / "coordinator.toml"
    if not file.exists():
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        file.write_text(f"url = {json.dumps(url)}\n", encoding="utf-8")
    if CoordinatorHome(home).settings.url != opened.settings.url:
        raise SettingsError(f"{file} or the environment names another url; change it there, and leave out --url")
    return opened


@app.command()
def init(url: Url = None, home: Home = HERE) -> None:
    """Make the keys, the TLS certificate, the database and the first operator's credential. Safe to repeat."""
    credential = _open(home, url).initialise()
    print(f"The operator's credential is {credential}. Keep it secret." if credential else "Already set up.")


@app.command()
def serve(home: Home = HERE) -> None:
    """Serve until stopped. Runs under way carry on at the next start, or at another replica."""
    from fedvigil.hosting.process import become_service

    become_service()
    _open(home).serve()


@app.command()
def health(wait: Wait = 0, home: Home = HERE) -> None:
    """Exit with 0 if the coordinator on this host is ready."""
    from coordinator.settings import CoordinatorSettings
    from fedvigil.hosting.probe import probe
    from fedvigil.hosting.settings import load_settings

    settings = load_settings(CoordinatorSettings, home, "coordinator")
    probe(settings.listen_host, settings.listen_port, tls=settings.serves_tls, wait=wait)
    print("ready")


@app.command()
def invite(
    name: Name,
    hours: Annotated[float, Option(help="How long the code lasts.")] = 72,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: standard output]")] = None,
    credential: CredentialFile = OPERATOR,
) -> None:
    """Make a one-time code with which a bank joins. It also pins the coordinator's certificate and key."""
    from participant.service.private_files import write_private

    with connect(credential) as remote:
        code = remote.invite(name, hours).code
    if out:
        write_private(out, f"{code}\n")
    else:
        print(code)
    print(f"Send the code to {name} privately. It works once, within {hours:g} hours.", file=sys.stderr)


@app.command()
def banks(credential: CredentialFile = OPERATOR, as_json: AsJson = False) -> None:
    """List the banks, and who is online."""
    with connect(credential) as remote:
        show_table(remote.banks(), ("name", "status", "online", "last_seen", "public_key"), as_json)


@app.command()
def staff(credential: CredentialFile = OPERATOR, as_json: AsJson = False) -> None:
    """List the operators, reviewers and auditors."""
    with connect(credential) as remote:
        show_table(remote.staff(), ("name", "role", "status", "created_at"), as_json)


@app.command()
def add_staff(
    name: Name,
    role: Annotated[str, Option("--role", metavar="ROLE", help="operator, reviewer or auditor.")],
    out: Annotated[Path, Option(metavar="FILE", help="The new credential.")],
    credential: CredentialFile = OPERATOR,
) -> None:
    """Give someone a credential of their own."""
    from participant.service.private_files import write_private

    if out.exists():
        raise SettingsError(f"{out} exists, and may be someone's only credential; choose another --out")
    write_private(out, "")  # the token is given once, so find out first that it can be kept
    out.unlink()
    with connect(credential) as remote:
        write_private(out, remote.add_staff(name, role).model_dump_json(indent=2))
    print(f"Hand {out} to {name} privately.")


@app.command()
def suspend(name: Name, reason: Reason, credential: CredentialFile = OPERATOR) -> None:
    """Stop asking a bank for releases."""
    with connect(credential) as remote:
        remote.set_standing("suspend", name, reason)
    print(f"{name} is suspended.")


@app.command()
def reinstate(name: Name, reason: Reason, credential: CredentialFile = OPERATOR) -> None:
    """Undo a suspension."""
    with connect(credential) as remote:
        remote.set_standing("reinstate", name, reason)
    print(f"{name} is active.")


@app.command()
def revoke(name: Name, reason: Reason, credential: CredentialFile = OPERATOR) -> None:
    """End the access of a bank or a member of staff, or withdraw an invitation."""
    with connect(credential) as remote:
        remote.revoke(name, reason)
    print(f"{name} has no access any more.")


@app.command()
def rotate(credential: CredentialFile = OPERATOR) -> None:
    """Replace your own token, in the credential file too."""
    with connect(credential) as remote:
        remote.rotate()
    print(f"{credential} has a new token.")


@app.command()
def recover(
    name: Name = "operator",
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: operator.json in the home]")] = None,
    home: Home = HERE,
) -> None:
    """Replace an operator's lost token, on the coordinator's own host."""
    out = out or home / OPERATOR
    _open(home).recover(name, out)
    print(f"The new credential is {out}.")


@app.command()
def renew(home: Home = HERE) -> None:
    """Issue a new TLS certificate from the consortium's own authority. Banks need do nothing."""
    _open(home).renew()
    print("Restart the coordinator to serve the new certificate.")


@app.command()
def backup(out: Annotated[Path, Argument(metavar="FOLDER")], home: Home = HERE) -> None:
    """Copy the keys and the database, as of one moment, into a new folder. The coordinator may be serving."""
    print(f"Backed up {_open(home).back_up(out):,} audit events to {out}. It holds the keys: keep it secret.")


@app.command()
def restore(folder: Annotated[Path, Argument(metavar="FOLDER")], url: Url = None, home: Home = HERE) -> None:
    """Verify a backup, and restore it into an empty database of either kind."""
    events = _open(home, url).restore(folder)
    print(f"Restored {events:,} audit events. Repeat any revocation that was made after the backup.")
