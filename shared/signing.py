"""Ed25519 signatures over exact text. Keys and signatures travel as hex."""

import hashlib
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from shared.message import Message

Hex32 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Signed(Message):
    """A message kept as the very text that was signed, so that it verifies under every later version."""

    body: str = Field(min_length=1, description="The message, as JSON text")
    key: Hex32 = Field(description="The signer's public key")
    signature: str = Field(pattern=r"^[0-9a-f]{128}$")

    def is_by(self, *keys: str | None) -> bool:
        if self.key not in keys:
            return False
        try:
            public_key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.key))
            public_key.verify(bytes.fromhex(self.signature), self.body.encode())
        except InvalidSignature:
            return False
        return True


class Signer:
    def __init__(self, private_key: Ed25519PrivateKey | None = None) -> None:
        self.private_key = private_key or Ed25519PrivateKey.generate()
        self.public_key = self.private_key.public_key().public_bytes_raw().hex()

    @classmethod
    def from_pem(cls, pem: bytes) -> Signer:
        key = serialization.load_pem_private_key(pem, password=None)
        if not isinstance(key, Ed25519PrivateKey):
            raise ValueError("it is not an Ed25519 key")
        return cls(key)

    def pem(self) -> bytes:
        encoding, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        return self.private_key.private_bytes(encoding, form, serialization.NoEncryption())

    def sign(self, body: str) -> Signed:
        return Signed(body=body, key=self.public_key, signature=self.private_key.sign(body.encode()).hex())
