import shutil
import stat

import pytest
from sqlalchemy import update

from coordinator.database.tables import invitations
from fedvigil.remote import Remote
from participant.http_link import Connection
from participant.service import membership
from shared.errors import (
    Conflict,
    Forbidden,
    NotFound,
    SettingsError,
    StaleLedger,
    StorageError,
    Unauthenticated,
    Unreachable,
)
from shared.protocol.access import Invitation, Rotation
from shared.protocol.exchange import Hello, Poll
from shared.signing import Signer
from tests.hosted import Hosted, command, write_bank


@pytest.fixture
def hosted(tmp_path):
    with Hosted(tmp_path) as hosted:
        yield hosted
        assert hosted.faults() == []


def standing(hosted):
    return {bank.name: bank.status for bank in hosted.remote.banks()}


def is_accepted(hosted, identity):
    return hosted.call(identity.credential.token, "GET", "/v1/me").status_code == 200


def test_a_whole_membership_verifies_and_stores_no_secret(tmp_path, database_location):
    with Hosted(tmp_path, "https", database_location) as hosted:
        home, invitation = write_bank(tmp_path / "bank"), hosted.remote.invite("Crédit <Nord>/..")
        wrapped = "\n".join(invitation.code[start : start + 70] for start in range(0, len(invitation.code), 70))
        command("participant", "join", "-", "--home", home.folder, input=wrapped)
        first = home.membership.identity()
        assert hosted.finish(hosted.start(), home).state == "finished"
        second = home.membership.rotate(key=True)
        assert hosted.finish(hosted.start(), home).state == "finished"
        assert [(bank.public_key, bank.online) for bank in hosted.remote.banks()] == [(second.signer.public_key, True)]
        assert (is_accepted(hosted, first), is_accepted(hosted, second)) == (False, True)
        home.membership.leave("merged with another bank")
        assert standing(hosted) == {"Crédit <Nord>/..": "left"}
        assert not is_accepted(hosted, second)
        assert hosted.faults() == []

        logged = hosted.call(hosted.token, "GET", "/v1/audit/events/export").text
        assert first.signer.public_key in logged
        assert second.signer.public_key in logged
        hosted.home.back_up(tmp_path / "backup")
        stored = (tmp_path / "backup" / "coordinator.db").read_bytes()
        for token in (invitation.token, first.credential.token, second.credential.token, hosted.token):
            assert token.encode() not in stored
    private = [*tmp_path.rglob("*.key"), *tmp_path.rglob("*.db"), hosted.credential, home.folder / "identity.json"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}


def test_an_invitation_works_once_and_only_while_it_stands(hosted):
    def join(invitation):
        write_bank(hosted.folder / invitation.token).membership.join(invitation)

    replaced, used = hosted.remote.invite("north"), hosted.remote.invite("north")
    withdrawn, expired = hosted.remote.invite("south"), hosted.remote.invite("west")
    write_bank(hosted.folder / "north").membership.join(used)
    hosted.remote.revoke("south", "sent to the wrong address")
    with hosted.database.write() as transaction:
        transaction.connection.execute(update(invitations).filter_by(name="west").values(expires_at=1e9))
    for invitation in (replaced, used, withdrawn):
        with pytest.raises(Unauthenticated, match="unknown, used or withdrawn"):
            join(invitation)
    with pytest.raises(Unauthenticated, match="expired at 2001"):
        join(expired)
    with pytest.raises(Forbidden, match="must name 'east'"):
        join(hosted.remote.invite("east").model_copy(update={"name": "north"}))
    assert standing(hosted) == {"north": "active"}
    for name in ("north", "operator", "coordinator"):
        with pytest.raises(Conflict, match="is taken"):
            hosted.remote.invite(name)
    with pytest.raises(SettingsError, match="not a whole invitation code"):
        Invitation.from_code(used.code[:-20])


def test_another_protocol_is_named_at_joining_and_the_invitation_survives(hosted, monkeypatch):
    home, invitation = write_bank(hosted.folder / "north"), hosted.remote.invite("north")
    with monkeypatch.context() as patch:
        patch.setattr(membership, "HELLO", Hello(protocol=7, software="9.1.0"))
        with pytest.raises(Conflict, match=r"protocol 7 \(fedvigil 9.1.0\).*protocol 1 \(fedvigil 0.*upgrade"):
            home.membership.join(invitation)
    assert is_accepted(hosted, home.membership.join(invitation))


@pytest.mark.parametrize("arrives", [True, False])
def test_a_broken_connection_while_joining_or_rotating_locks_nobody_out(hosted, monkeypatch, arrives):
    home, invitation, call = write_bank(hosted.folder / "north"), hosted.remote.invite("north"), Connection.call

    def broken(connection, method, *rest):
        if arrives:
            call(connection, method, *rest)
        raise Unreachable("the line broke")

    def attempt(action):
        with monkeypatch.context() as patch:
            patch.setattr(Connection, "call", broken)
            with pytest.raises(Unreachable):
                action()

    attempt(lambda: home.membership.join(invitation))
    joined = home.membership.join(invitation)
    attempt(lambda: home.membership.rotate(key=True))
    assert is_accepted(hosted, home.membership.identity())
    assert (home.membership.identity() != joined) == arrives


def test_a_stolen_token_cannot_replace_the_key(hosted):
    identity = hosted.join("north").membership.identity()
    thief = identity.model_copy(update={"private_key": Signer().pem().decode()})
    rotation = Rotation(claim=thief.claim(), endorsement=thief.claim())
    with Connection.to(identity.credential) as api, pytest.raises(Forbidden, match="key on record"):
        api.call("POST", "/v1/bank/rotate", rotation)


def test_a_release_stored_before_a_rotation_is_delivered_after_it_and_charged_once(hosted):
    home = hosted.join("north")
    run = hosted.start()
    with hosted.client(home) as client:
        client.step(25)
        client.bank.answer(client._link.poll(Poll(wait=25)).task)
        with pytest.raises(StorageError, match="another participant is using"):
            home.membership.rotate(key=True)
    home.membership.rotate(key=True)
    view = hosted.finish(run, home)
    assert (view.state, view.banks[0].refused) == ("finished", 0)
    assert home.budget().epsilon_spent == pytest.approx(view.privacy.epsilon)


def test_an_old_ledger_is_noticed_across_a_rotation(hosted):
    home = hosted.join("north")
    shutil.copy(home.membership.ledger_path, hosted.folder / "old.db")
    hosted.finish(hosted.start(), home)
    spent = home.budget().epsilon_spent
    home.membership.rotate(key=True)
    shutil.copy(hosted.folder / "old.db", home.membership.ledger_path)
    with hosted.client(home) as client, pytest.raises(StaleLedger, match="catch-up"):
        client.step()
    assert "Caught up" in command("participant", "catch-up", "--home", home.folder).output
    assert home.budget().epsilon_spent == pytest.approx(spent)
    assert hosted.finish(hosted.start(), home).state == "finished"


def test_a_bank_that_lost_its_home_returns_with_its_spending(hosted):
    home = hosted.join("north")
    hosted.finish(hosted.start(), home)
    spent, lost_key = home.budget().epsilon_spent, home.membership.identity().signer.public_key
    shutil.rmtree(home.folder)
    hosted.remote.revoke("north", "the server burnt down")
    home = hosted.join("north")
    with hosted.client(home) as client, pytest.raises(StaleLedger, match=lost_key):
        client.step()
    command("participant", "catch-up", "--key", lost_key, "--home", home.folder)
    assert home.budget().epsilon_spent == pytest.approx(spent)
    assert hosted.finish(hosted.start(), home).state == "finished"


@pytest.mark.parametrize("way", ["suspend", "revoke", "leave"])
def test_no_round_waits_for_a_bank_that_is_out(hosted, way):
    *others, home = [hosted.join(name) for name in ("east", "west", "north")]
    run = hosted.start()
    if way == "leave":
        command("participant", "leave", "--reason", "why", "--home", home.folder)
    else:
        command("coordinator", way, "north", "--reason", "why", "--credential", hosted.credential)
    assert hosted.finish(run, *others).state == "finished"
    if way == "suspend":
        command("coordinator", "reinstate", "north", "--reason", "cleared", "--credential", hosted.credential)
    else:
        home.membership.join(hosted.remote.invite("north"))
    assert [bank.state for bank in hosted.finish(hosted.start(), home, *others).banks] == ["joined"] * 3


def test_a_bank_stops_at_a_coordinator_with_another_key(hosted):
    home, invitation = write_bank(hosted.folder / "north"), hosted.remote.invite("north")
    address = invitation.address.model_copy(update={"coordinator_key": Signer().public_key})
    home.membership.join(invitation.model_copy(update={"address": address}))
    with hosted.client(home) as client, pytest.raises(Conflict, match="pinned"):
        client.step()


def test_making_one_credential_loses_no_other(hosted):
    own, as_operator = hosted.folder / "second.json", ("--credential", hosted.credential)
    with pytest.raises(StorageError):
        command(
            "coordinator", "add-staff", "second", "--role", "operator", "--out", hosted.credential / "x", *as_operator
        )
    command("coordinator", "add-staff", "second", "--role", "operator", "--out", own, *as_operator)
    with pytest.raises(SettingsError, match="credential of 'operator'"):
        command("coordinator", "recover", "second", "--home", hosted.home.folder)
    assert command("coordinator", "staff", "--credential", own).exit_code == 0
    own.write_text("damaged")
    command("coordinator", "recover", "second", "--home", hosted.home.folder, "--out", own)
    for credential in (own, hosted.credential):
        assert command("coordinator", "staff", "--credential", credential).exit_code == 0


def test_staff_tokens_rotate_and_the_last_operator_cannot_be_lost(hosted):
    own, as_operator = hosted.folder / "reviewer.json", ("--credential", hosted.credential)
    command("coordinator", "add-staff", "reviews", "--role", "reviewer", "--out", own, *as_operator)
    with Remote(own) as before:
        command("coordinator", "rotate", "--credential", own)
        with pytest.raises(Unauthenticated):
            before.runs()
    assert "reviews   reviewer  active" in command("coordinator", "staff", "--credential", own).output
    with pytest.raises(Conflict, match="only operator"):
        hosted.remote.revoke("operator", "by mistake")
    with pytest.raises(NotFound):
        hosted.remote.revoke("nobody", "by mistake")
    hosted.credential.unlink()
    command("coordinator", "recover", "--home", hosted.home.folder)
    command("coordinator", "revoke", "reviews", "--reason", "left the firm", *as_operator)
    with pytest.raises(Unauthenticated):
        command("run", "list", "--credential", own)
    assert hosted.call(hosted.token, "GET", "/v1/me").status_code == 401
