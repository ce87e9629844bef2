"""The bank's key and token, and the calls that change them.

New secrets reach the disk before the coordinator hears of them. So after a crash or a lost reply, one of the two
identities on disk works, and `identity` finds out which.
"""

from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from participant.http_link import Connection, HttpLink
from participant.privacy.ledger import Ledger
from participant.service.private_files import read_private, write_private
from shared.errors import Conflict, SettingsError, StaleLedger, Unauthenticated
from shared.message import Message
from shared.protocol.access import Application, Claim, Credential, Invitation, Rotation, new_token
from shared.protocol.exchange import Hello, Welcome
from shared.protocol.task import Release
from shared.signing import Hex32, Signed, Signer, digest
from shared.version import PROTOCOL, __version__

HELLO = Hello(protocol=PROTOCOL, software=__version__)


class Identity(Message):
    format: Literal[1] = 1
    credential: Credential
    private_key: str = Field(repr=False)
    keys: tuple[Hex32, ...] = Field(description="Every public key that this bank has signed with")
    invitation_hash: Hex32
    has_left: bool = False

    @property
    def signer(self) -> Signer:
        return Signer.from_pem(self.private_key.encode())

    def claim(self) -> Signed:
        signer, credential = self.signer, self.credential
        claim = Claim(bank=credential.name, public_key=signer.public_key, token_hash=digest(credential.token))
        return signer.sign(claim.model_dump_json())


class _Farewell(Message):
    reason: str


class PinnedLink(HttpLink):
    """A link that goes on only with the coordinator that the bank joined, and only if the ledger is up to date."""

    identity: Identity
    ledger: Ledger

    def hello(self, hello: Hello) -> Welcome:
        welcome = self.greet(hello)
        if last := self.last_release(welcome):
            self.ledger.check(last)
        return welcome

    def greet(self, hello: Hello) -> Welcome:
        welcome, pinned = super().hello(hello), self.identity.credential.address.coordinator_key
        if welcome.coordinator_key != pinned:
            raise Conflict(
                f"{self.url} signs with the key {welcome.coordinator_key}, and this bank pinned {pinned} when it "
                "joined; ask the consortium's operator why"
            )
        return welcome

    def last_release(self, welcome: Welcome, *vouched: str) -> Signed | None:
        """Under a key that the bank does not know, it is a forgery or the home is an old copy. A person must say."""
        last = welcome.last_release
        if last is None or last.is_by(*self.identity.keys, *vouched):
            return last
        try:
            if not last.is_by(last.key) or not self.ledger.lacks(last):
                return None
        except ValidationError:
            return None  # it is not even a release
        raise StaleLedger(
            f"the coordinator holds a release in this bank's name under the key {last.key}, which this home has no "
            "record of; restore a newer copy of the home or, if that key was this bank's, charge the gap with "
            "`fedvigil participant catch-up --key KEY`"
        )


class Membership:
    def __init__(self, home: Path, proxy_authority: Path | None = None) -> None:
        self._current, self._next = home / "identity.json", home / "identity.next.json"
        self.ledger_path, self._proxy_authority = home / "ledger.db", proxy_authority

    def find(self) -> Identity | None:
        if self._next.exists():
            try:
                self._call(read_private(self._next, Identity).credential, "GET", "/v1/me")
            except Unauthenticated:
                self._next.unlink()
            else:
                self._next.replace(self._current)
        return read_private(self._current, Identity) if self._current.exists() else None

    def identity(self) -> Identity:
        if (identity := self.find()) is None or identity.has_left:
            raise SettingsError("this bank is not a member; join with `fedvigil participant join INVITATION`")
        return identity

    def link(self, ledger: Ledger) -> PinnedLink:
        identity = self.identity()
        link = PinnedLink.to(identity.credential, self._proxy_authority)
        link.identity, link.ledger = identity, ledger
        return link

    def join(self, invitation: Invitation) -> Identity:
        """Also after a revocation. The ledger stays, since the customers are the same."""
        with self._alone():
            old = self.find()
            if old and old.invitation_hash == digest(invitation.token) and not old.has_left:
                return old  # an earlier attempt got through
            if old and not old.has_left and _seat(old.credential) != _seat(invitation):
                member = old.credential
                raise SettingsError(f"this home is {member.name!r} at {member.address.url}; leave that first")
            new = self._stage(invitation, Signer(), old)
            self._call(invitation, "POST", "/v1/bank/join", Application(hello=HELLO, claim=new.claim()))
            self._next.replace(self._current)
            return new

    def rotate(self, *, key: bool) -> Identity:
        """The token changes every time, so that an old copy of the home stops working."""
        with self._alone():
            old = self.identity()
            new = self._stage(old.credential, Signer() if key else old.signer, old)
            claim = new.claim()
            rotation = Rotation(claim=claim, endorsement=old.signer.sign(claim.body))
            self._call(old.credential, "POST", "/v1/bank/rotate", rotation)
            self._next.replace(self._current)
            return new

    def leave(self, reason: str) -> None:
        with self._alone() as ledger:
            identity = self.identity()
            with suppress(Unauthenticated):  # it was revoked, or an earlier attempt got through
                self._call(identity.credential, "POST", "/v1/bank/leave", _Farewell(reason=reason))
            for run in ledger.open_runs():
                ledger.end_run(run, "left")
            write_private(self._current, identity.model_copy(update={"has_left": True}).model_dump_json(indent=2))

    def catch_up(self, population: str, *vouched: str) -> Release | None:
        """Charge a restored ledger with what the bank has released since. Returns the release that it lacked."""
        with self._alone() as ledger, self.link(ledger) as link:
            last = link.last_release(link.greet(HELLO), *vouched)
            if lost := ledger.lacks(last) if last else None:
                ledger.write_off(lost, population)
            return lost

    def _alone(self) -> closing[Ledger]:
        """The ledger has one writer, so holding it keeps a running service and a second command out."""
        return closing(Ledger(self.ledger_path))

    def _stage(self, at: Credential, signer: Signer, old: Identity | None) -> Identity:
        identity = Identity(
            credential=Credential(address=at.address, name=at.name, token=new_token()),
            private_key=signer.pem().decode(),
            keys=tuple(dict.fromkeys([*(old.keys if old else ()), signer.public_key])),
            invitation_hash=digest(at.token) if isinstance(at, Invitation) or not old else old.invitation_hash,
        )
        write_private(self._next, identity.model_dump_json(indent=2))
        return identity

    def _call(self, credential: Credential, method: str, path: str, message: Message | None = None) -> None:
        with Connection.to(credential, self._proxy_authority) as connection:
            connection.call(method, path, message)


def _seat(credential: Credential) -> tuple[str, str]:
    return credential.name, credential.address.coordinator_key
