"""Issue and check tokens. Only their hashes are stored; with 256 random bits, a fast hash is enough."""

import secrets

from sqlalchemy import Connection, bindparam, insert, select

from coordinator.access.roles import Principal, Role
from coordinator.audit.log import COORDINATOR, record
from coordinator.database.connection import Transaction
from coordinator.database.tables import principals
from shared.errors import Conflict, Unauthenticated
from shared.signing import digest

_BY_TOKEN = select(principals.c.name, principals.c.role, principals.c.public_key).where(
    principals.c.token_hash == bindparam("token_hash")
)


def add_principal(transaction: Transaction, actor: str, name: str, role: Role, public_key: str | None = None) -> str:
    """Returns the new token, which is never shown again."""
    if name == COORDINATOR or transaction.connection.scalar(select(principals.c.name).filter_by(name=name)):
        raise Conflict(f"the name {name!r} is taken; choose another")
    token = f"fv_{secrets.token_urlsafe(32)}"
    row = {"name": name, "role": role, "public_key": public_key}
    transaction.connection.execute(
        insert(principals).values(**row, status="active", token_hash=digest(token), created_at=transaction.now)
    )
    bank = name if role == "member" else None
    record(transaction, "principal.added", actor, bank=bank, name=name, role=role, public_key=public_key)
    return token


def authenticate(connection: Connection, token: str) -> Principal:
    if row := connection.execute(_BY_TOKEN, {"token_hash": digest(token)}).first():
        return Principal(*row)
    raise Unauthenticated("authentication failed: the token is unknown or was revoked; ask the operator for a new one")
