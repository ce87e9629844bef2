"""Joining a consortium, and what a caller keeps in order to reach it again."""

import base64
import secrets
from typing import Annotated, Literal, Self

from pydantic import Field

from shared.errors import SettingsError
from shared.message import Message, Name
from shared.network import CoordinatorUrl
from shared.protocol.exchange import Hello
from shared.signing import Hex32, Signed

CODE_PREFIX = "fedvigil-invitation-"

Token = Annotated[str, Field(pattern=r"^fv_[A-Za-z0-9_-]{43}$")]


def new_token() -> str:
    return f"fv_{secrets.token_urlsafe(32)}"


class Address(Message):
    """Where the coordinator is, and how to tell it from an impostor."""

    url: CoordinatorUrl
    authority: str | None = Field(description="The only certificate authority to trust, as PEM; null for public ones")
    coordinator_key: Hex32 = Field(description="Signs receipts and model files")


class Credential(Message):
    format: Literal[1] = 1
    address: Address
    name: Name
    token: Token = Field(repr=False)


class Invitation(Credential):
    """Its token is good for one thing: joining, once, under this name."""

    @property
    def code(self) -> str:
        return CODE_PREFIX + base64.urlsafe_b64encode(self.model_dump_json().encode()).decode()

    @classmethod
    def from_code(cls, code: str) -> Self:
        packed = "".join(code.split()).removeprefix(CODE_PREFIX)  # mail programs break long lines
        try:
            return cls.model_validate_json(base64.urlsafe_b64decode(packed))
        except ValueError:
            raise SettingsError(
                f"this is not a whole invitation code, which starts with {CODE_PREFIX}; copy all of it"
            ) from None


class Claim(Message):
    """A bank makes its own token and stores it first, so that a lost reply cannot lock it out."""

    bank: Name
    public_key: Hex32
    token_hash: Hex32 = Field(description="SHA-256 of the token that the bank will use from now on")


class Application(Message, extra="ignore"):
    """Open to unknown fields, like `Hello`."""

    hello: Hello
    claim: Signed = Field(description="A claim, signed by the key that it names")


class Rotation(Message):
    claim: Signed = Field(description="A claim, signed by the key that it names")
    endorsement: Signed = Field(description="The same text, signed by the key on record")
