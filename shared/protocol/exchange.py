"""The messages around tasks and releases: saying hello, waiting for work, and getting a receipt."""

from pydantic import Field

from shared.message import Message, Name
from shared.protocol.terms import RunId
from shared.signing import Hex32, Signed

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_WAIT_SECONDS = 25.0  # below the idle timeout of common proxies


class Hello(Message, extra="ignore"):
    """Open to unknown fields, so that any later version is told about the mismatch in plain words."""

    protocol: int
    software: str = Field(max_length=40)


class Welcome(Message, extra="ignore"):
    protocol: int
    software: str
    bank: Name
    coordinator_key: Hex32
    last_release: Signed | None = Field(description="The bank's own latest release, to check its ledger against")


class Assignment(Message):
    task: str | None = Field(None, description="A task, as the JSON text whose SHA-256 the release must quote")
    ended: dict[RunId, str] = Field({}, description="The final state of each run that the bank still held open")

    def __bool__(self) -> bool:
        return bool(self.task or self.ended)


class Head(Message):
    """The audit log's last event at some moment. A signed one commits the coordinator to all before it."""

    sequence: int
    hash: Hex32


class Receipt(Message):
    accepted: bool
    reason: str | None = None
    head: Signed = Field(description="The audit log's head once it held this release")
