"""Invite a bank, admit it, and replace its key and token."""

from pydantic import ValidationError
from sqlalchemy import Connection, delete, func, insert, select

from coordinator.access.principals import GONE, admit, change, check_name, find, identify
from coordinator.access.roles import Principal
from coordinator.access.views import InvitationRequest, Issued
from coordinator.audit.log import record, timestamp
from coordinator.database.connection import Transaction
from coordinator.database.tables import invitations, principals
from shared.errors import Conflict, Forbidden, Invalid, Unauthenticated, explain
from shared.options.run import MAX_BANKS
from shared.protocol.access import Claim, Rotation, new_token
from shared.protocol.exchange import Hello
from shared.signing import Signed, digest
from shared.version import PROTOCOL, __version__


def invite(transaction: Transaction, actor: str, request: InvitationRequest) -> Issued:
    """A new invitation replaces any earlier one for the same name."""
    connection, name, token = transaction.connection, request.name, new_token()
    check_name(connection, name, "member")
    _check_room(connection)
    expires_at = transaction.now + 3600 * request.hours
    withdraw(transaction, name)
    connection.execute(insert(invitations).values(name=name, token_hash=digest(token), expires_at=expires_at))
    record(transaction, "invitation.created", actor, bank=name, expires_at=timestamp(expires_at))
    return Issued.model_validate({"name": name, "token": token, "expires_at": expires_at})


def withdraw(transaction: Transaction, name: str) -> bool:
    return transaction.connection.execute(delete(invitations).filter_by(name=name)).rowcount == 1


def invited_bank(connection: Connection, token: str, now: float) -> str:
    invitation = connection.execute(select(invitations).filter_by(token_hash=digest(token))).first()
    if invitation and invitation.expires_at > now:
        return str(invitation.name)
    state = f"expired at {timestamp(invitation.expires_at)}" if invitation else "is unknown, used or withdrawn"
    raise Unauthenticated(f"authentication failed: the invitation {state}; ask the operator for a new one")


def check_protocol(hello: Hello) -> None:
    if hello.protocol != PROTOCOL:
        raise Conflict(
            f"this bank speaks protocol {hello.protocol} (fedvigil {hello.software}), and the coordinator speaks "
            f"protocol {PROTOCOL} (fedvigil {__version__}); upgrade the older one"
        )


def join(transaction: Transaction, token: str, signed: Signed) -> str:
    bank = invited_bank(transaction.connection, token, transaction.now)
    claim = _open_claim(transaction.connection, signed, bank)
    _check_room(transaction.connection)
    withdraw(transaction, bank)
    admit(transaction, bank, Principal(bank, "member", claim.public_key), claim.token_hash)
    return bank


def rotate(transaction: Transaction, token: str, rotation: Rotation) -> None:
    """It takes the old key as well as the old token, so a stolen token cannot be made to outlast its owner's."""
    bank = identify(transaction.connection, token)  # again, inside the transaction: it may just have been revoked
    endorsement = rotation.endorsement
    if bank is None or endorsement.body != rotation.claim.body or not endorsement.is_by(bank.public_key):
        raise Forbidden("the claim is not endorsed by the key on record; if that key is lost, ask for a new invitation")
    claim = _open_claim(transaction.connection, rotation.claim, bank.name)
    change(transaction, bank.name, public_key=claim.public_key, token_hash=claim.token_hash)
    kind = "principal.token_rotated" if claim.public_key == bank.public_key else "principal.key_rotated"
    record(transaction, kind, bank.name, bank=bank.name, name=bank.name, public_key=claim.public_key)


def _open_claim(connection: Connection, signed: Signed, bank: str) -> Claim:
    try:
        claim = Claim.model_validate_json(signed.body)
    except ValidationError as error:
        raise Invalid(f"the claim is malformed: {explain(error)}") from None
    if claim.bank != bank or not signed.is_by(claim.public_key):
        raise Forbidden(f"the claim must name {bank!r}, and be signed by the key that it names")
    known = find(connection, bank)
    is_own_key = known is not None and known.public_key == claim.public_key and known.status not in GONE
    in_use = principals.c.token_hash == claim.token_hash
    if not is_own_key:
        in_use |= principals.c.public_key == claim.public_key
    if connection.scalar(select(func.count()).where(in_use)):
        raise Conflict("the claim's key or token is already on record; make new ones")
    return claim


def _check_room(connection: Connection) -> None:
    members = select(func.count()).where(principals.c.role == "member", principals.c.status.not_in(GONE))
    if (connection.scalar(members) or 0) >= MAX_BANKS:
        raise Conflict(f"the consortium has {MAX_BANKS} banks, which is the limit; one must leave first")
