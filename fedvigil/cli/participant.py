"""`fedvigil participant`: one bank's service, and what its operator does with it."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, FileText, Option, confirm

from fedvigil.cli.services import HERE, AsJson, Home, Reason, RunId, Wait, group, say
from shared.errors import NotFound

if TYPE_CHECKING:
    from fedvigil.hosting.participant import ParticipantHome
    from participant.service.approvals import WaitingOffer

app = group("Take part in a consortium, as one bank.")

OFFER_ARRIVES_SECONDS = 3  # the run may have been created a moment ago


def _open(home: Path) -> ParticipantHome:
    from fedvigil.hosting.participant import ParticipantHome

    return ParticipantHome(home)


@app.command()
def join(
    invitation: Annotated[
        FileText,
        Argument(metavar="FILE", encoding="utf-8-sig", errors="replace", help="The code; - reads it from input."),
    ],
    home: Home = HERE,
) -> None:
    """Make this bank's key and token, and join with the operator's invitation."""
    from shared.protocol.access import Invitation

    identity = _open(home).membership.join(Invitation.from_code(invitation.read()))
    say(f"Joined {identity.credential.address.url} as {identity.credential.name}.")
    print(f"This bank's public key is {identity.signer.public_key}.")


@app.command()
def check(home: Home = HERE) -> None:
    """Test the settings, schema, data, policy, connection and ledger. It spends nothing."""
    for line in _open(home).check():
        say(line)


@app.command()
def serve(home: Home = HERE) -> None:
    """Answer the coordinator's tasks within this bank's policy, and serve the local API, until stopped."""
    from fedvigil.hosting.process import become_service

    become_service()
    _open(home).serve()


@app.command()
def health(wait: Wait = 0, home: Home = HERE) -> None:
    """Exit with 0 if the participant on this host is connected to its coordinator."""
    from fedvigil.hosting.probe import probe
    from fedvigil.hosting.settings import load_settings
    from participant.service.address import Listening

    api = load_settings(Listening, home, "participant").api
    probe(api.host, api.port, tls=api.certificate is not None, wait=wait)
    print("ready")


@app.command()
def budget(home: Home = HERE, as_json: AsJson = False) -> None:
    """Show what has been spent, what is left, and when it will run out."""
    from participant.service.wording import describe_budget

    left = _open(home).budget()
    if as_json:
        print(left.model_dump_json())
    else:
        say(describe_budget(left))


@app.command()
def offers(home: Home = HERE) -> None:
    """Show the runs that wait for your approval."""
    from participant.service.wording import describe_offer

    say("\n\n".join(describe_offer(offer.terms) for offer in _offers(_open(home))) or "No run waits for approval.")


@app.command()
def approve(run: RunId, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False, home: Home = HERE) -> None:
    """Show a run's terms, and let this bank take part in it."""
    _decide(_open(home), run, approved=True, ask=not yes)


@app.command()
def decline(run: RunId, home: Home = HERE) -> None:
    """Turn a run down. It costs nothing."""
    _decide(_open(home), run, approved=False, ask=False)


@app.command()
def models(
    fetch: Annotated[bool, Option("--fetch", help="First fetch the consortium's current model.")] = False,
    home: Home = HERE,
) -> None:
    """List the versions that this bank holds, oldest first."""
    from participant.scoring.versions import version_name
    from participant.service.models import held_versions

    if fetch:
        with _open(home).local_api() as api:
            say(f"The consortium's current model is {json.loads(api.call('POST', '/v1/models/fetch'))}.")
    versions = held_versions(_open(home).folder)
    adopted = (scorer := versions.adopted()) and version_name(scorer.file)
    print("\n".join(f"{name}  (adopted)" if name == adopted else name for name in versions.names()) or "None yet.")


@app.command()
def adopt(version: Annotated[str, Argument(metavar="VERSION")], home: Home = HERE) -> None:
    """Score with this version from now on."""
    from participant.service.models import held_versions

    held_versions(_open(home).folder).adopt(version)
    print(f"The local API now scores with {version}.")


@app.command()
def rotate(
    key: Annotated[bool, Option("--key", help="Also the signing key; peers must then pin the new one.")] = False,
    home: Home = HERE,
) -> None:
    """Replace this bank's token. Stop the service first."""
    identity = _open(home).membership.rotate(key=key)
    print(f"The token is new. The public key is {'now' if key else 'still'} {identity.signer.public_key}.")


@app.command()
def catch_up(
    key: Annotated[str | None, Option("--key", metavar="KEY", help="A former key of this bank.")] = None,
    home: Home = HERE,
) -> None:
    """Charge a restored ledger with what the bank has released since the backup. Stop the service first."""
    opened = _open(home)
    lost = opened.membership.catch_up(opened.settings.policy.population, *filter(None, [key]))
    done = f"Caught up with release {lost.sequence}" if lost else "The ledger was up to date"
    print(f"{done}. ε = {opened.budget().epsilon_spent:.3f} is spent.")


@app.command()
def leave(reason: Reason, home: Home = HERE) -> None:
    """Leave the consortium. Stop the service first. The ledger and the models stay."""
    _open(home).membership.leave(reason)
    print("This bank has left. Keep the ledger: what was spent on these customers stays spent.")


def _offers(opened: ParticipantHome) -> list[WaitingOffer]:
    from pydantic import RootModel

    from participant.service.approvals import WaitingOffer

    with opened.local_api() as api:
        return api.ask("GET", "/v1/approvals", None, RootModel[list[WaitingOffer]]).root


def _decide(opened: ParticipantHome, run: str, *, approved: bool, ask: bool) -> None:
    from participant.service.approvals import Answer
    from participant.service.wording import describe_offer

    deadline = time.monotonic() + OFFER_ARRIVES_SECONDS
    while (offer := next((offer for offer in _offers(opened) if offer.terms.run == run), None)) is None:
        if time.monotonic() > deadline:
            raise NotFound(f"no offer of run {run} waits for a decision; `fedvigil participant offers` lists them")
        time.sleep(0.2)
    say(describe_offer(offer.terms))
    if ask:
        confirm("Take part?", abort=True)
    with opened.local_api() as api:
        api.call("POST", f"/v1/approvals/{run}", Answer(terms_hash=offer.terms_hash, approved=approved))
    print("Approved." if approved else "Turned down.")
