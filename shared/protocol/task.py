"""A task, and a bank's answer to it."""

from typing import Annotated, Literal

from pydantic import Field

from shared.accounting import Cost
from shared.message import Message, Name, Vector
from shared.options.run import MAX_BANKS
from shared.protocol.measure import Measure, SumName
from shared.protocol.terms import RunId, Terms
from shared.protocol.train import Train
from shared.schema import MAX_COLUMNS, Text
from shared.signing import Hex32
from shared.version import PROTOCOL

RoundNumber = Annotated[int, Field(ge=0, le=100_000)]

PaidWork = Measure | Train


class Offer(Message):
    """Round 0 of every run. It costs nothing, so a bank that cannot take part says so before any budget is spent."""

    kind: Literal["offer"] = "offer"
    terms: Terms


class TaskHeader(Message, extra="ignore"):
    """As much of a task as a bank needs in order to decline it."""

    protocol: int = PROTOCOL
    run: RunId
    round: RoundNumber


class Task(TaskHeader, extra="forbid"):
    stage: str = Field(max_length=40)
    work: Annotated[Offer | PaidWork, Field(discriminator="kind")]
    rosters: tuple[tuple[Name, ...], ...] = Field((), max_length=MAX_BANKS, description="The secure sums, if masked")


class Release(Message):
    """Everything that a bank sends about a task. Only `sums` depends on its records, and only through the gate."""

    protocol: int = PROTOCOL
    run: RunId
    round: RoundNumber
    task_hash: Hex32
    bank: Name
    sums: dict[SumName, Vector] = Field({}, max_length=64)
    declined: str | None = Field(None, max_length=2000, pattern=r"^[^\x00]+$", description="Why the bank says no")
    missing: tuple[Text, ...] = Field((), max_length=MAX_COLUMNS + 1, description="Schema names that it lacks")
    cost: Cost = Cost()
    sharers: int = Field(1, ge=1, le=MAX_BANKS, description="The honest banks that it counted on to add the noise")
    sequence: int = Field(0, ge=0, lt=2**31, description="Its place in the bank's ledger; 0 if declined")
    lifetime_mu2: float = Field(0.0, ge=0, description="The ledger's total for the population, this release included")
