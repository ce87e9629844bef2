"""Issue and check tokens. Only their hashes are stored; with 256 random bits, a fast hash is enough."""

from sqlalchemy import Connection, bindparam, insert, select, update

from coordinator.access.roles import Principal, Role
from coordinator.audit.log import COORDINATOR, record
from coordinator.database.connection import Transaction
from coordinator.database.tables import AnyRow, principals
from shared.errors import Conflict, Unauthenticated
from shared.protocol.access import new_token
from shared.signing import digest

GONE = ("left", "revoked")

_BY_TOKEN = select(principals.c.name, principals.c.role, principals.c.public_key).where(
    principals.c.token_hash == bindparam("token_hash")
)


def add_principal(transaction: Transaction, actor: str, name: str, role: Role, public_key: str | None = None) -> str:
    """Returns the new token, which is never shown again."""
    token = new_token()
    admit(transaction, actor, Principal(name, role, public_key), digest(token))
    return token


def admit(transaction: Transaction, actor: str, principal: Principal, token_hash: str) -> None:
    name, role, public_key = principal.name, principal.role, principal.public_key
    is_returning = check_name(transaction.connection, name, role)
    access = {"status": "active", "token_hash": token_hash, "public_key": public_key}
    if is_returning:
        change(transaction, name, **access)
    else:
        transaction.connection.execute(
            insert(principals).values(**access, name=name, role=role, created_at=transaction.now)
        )
    kind, bank = "principal.readmitted" if is_returning else "principal.added", principal.only_bank
    record(transaction, kind, actor, bank=bank, name=name, role=role, status="active", public_key=public_key)


def check_name(connection: Connection, name: str, role: Role) -> bool:
    """Whether the name returns. It stays in the log for good, so it can come back only in the role that it had."""
    known = find(connection, name)
    if name == COORDINATOR or (known and (known.role != role or known.status not in GONE)):
        raise Conflict(f"the name {name!r} is taken; choose another, or revoke its access first to give it new access")
    return known is not None


def rotate_token(transaction: Transaction, actor: str, name: str) -> str:
    token = new_token()
    change(transaction, name, token_hash=digest(token))
    record(transaction, "principal.token_rotated", actor, name=name)
    return token


def find(connection: Connection, name: str) -> AnyRow | None:
    return connection.execute(select(principals).filter_by(name=name)).first()


def change(transaction: Transaction, name: str, **values: object) -> None:
    transaction.connection.execute(update(principals).filter_by(name=name).values(**values))


def identify(connection: Connection, token: str) -> Principal | None:
    row = connection.execute(_BY_TOKEN, {"token_hash": digest(token)}).first()
    return Principal(*row) if row else None


def authenticate(connection: Connection, token: str) -> Principal:
    if principal := identify(connection, token):
        return principal
    raise unknown_token()


def unknown_token() -> Unauthenticated:
    return Unauthenticated("authentication failed: the token is unknown or was revoked; ask the operator for a new one")
