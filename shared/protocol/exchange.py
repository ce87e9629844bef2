"""The messages around tasks and releases: saying hello, waiting for work, and getting a receipt."""

from pydantic import Field

from shared.message import Message, Name
from shared.options.run import MAX_BANKS
from shared.protocol.task import RoundNumber
from shared.protocol.terms import RunId
from shared.signing import Hex32, Signed

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_WAIT_SECONDS = 25.0  # below the idle timeout of common proxies
MAX_OPEN_RUNS = 100


class Hello(Message, extra="ignore"):
    """Open to unknown fields, so that any later version is told about the mismatch in plain words."""

    protocol: int
    software: str = Field(pattern=r"^[\w.+-]{1,40}$")


class Welcome(Message, extra="ignore"):
    protocol: int
    software: str
    bank: Name
    coordinator_key: Hex32
    last_release: Signed | None = Field(description="The bank's own latest release, to check its ledger against")


class Poll(Message):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait if there is nothing to do")
    open_runs: tuple[RunId, ...] = Field((), max_length=MAX_OPEN_RUNS, description="Runs whose end it wants to hear of")
    undecided: tuple[RunId, ...] = Field((), max_length=MAX_OPEN_RUNS, description="Offers that await its operator")


class Assignment(Message):
    task: str | None = Field(None, description="A task, as the JSON text whose SHA-256 the release must quote")
    key_shares: tuple[Signed, ...] = Field((), max_length=MAX_BANKS, description="Of the bank's roster, once complete")
    ended: dict[RunId, str] = Field({}, description="The final state of each run that the bank still held open")

    def __bool__(self) -> bool:
        return bool(self.task or self.ended)


class Delivery(Signed):
    then: Poll | None = Field(None, description="A poll to answer along with the receipt, which saves a round trip")


class KeyShare(Message):
    """A bank's masking key for one attempt. Signing it vouches that the bank saw this task under these terms."""

    run: RunId
    round: RoundNumber
    task_hash: Hex32
    terms_hash: Hex32
    bank: Name
    masking_key: Hex32
    sharers: int = Field(ge=1, le=MAX_BANKS, description="The most banks that its policy counts on to add noise")


class Head(Message):
    """The audit log's last event at some moment. A signed one commits the coordinator to all before it."""

    sequence: int = Field(ge=1, lt=2**63)
    hash: Hex32


class Receipt(Message):
    accepted: bool
    reason: str | None = None
    head: Signed = Field(description="The audit log's head once it held this release")
    next: Assignment | None = Field(None, description="The answer to the delivery's poll, if it had one")
