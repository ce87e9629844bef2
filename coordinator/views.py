"""What the API takes and returns. Clients import this, so it stays clear of the database."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from coordinator.review.rules import Hit
from coordinator.runs.states import BankState, ContributionState, RoundState, RunState, VersionState
from shared.errors import SettingsError
from shared.evaluation import Evaluation
from shared.guarantee import Guarantee
from shared.message import Message, Name
from shared.options.presets import resolve
from shared.options.run import MAX_BANKS, RunOptions
from shared.schema import Schema

Reason = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")]


class Page[Item](Message):
    items: list[Item]
    next: int | None = Field(description="Pass it as `after` for the next page; null on the last one")


class RunRequest(Message):
    name: Name | None = None
    agreed_schema: Schema
    options: RunOptions = Field(default_factory=RunOptions, description="May also name a `preset` to start from")
    banks: tuple[Name, ...] | None = Field(None, min_length=1, max_length=MAX_BANKS, description="By default, all")

    @field_validator("options", mode="before")
    @classmethod
    def _apply_preset(cls, options: object) -> object:
        try:
            return resolve(options) if isinstance(options, dict) else options
        except SettingsError as error:
            raise ValueError(str(error)) from None


class Explained(Message):
    reason: Reason = Field(description="Goes into the audit log, with the caller's name")


class Decision(Explained):
    verdict: Literal["approve", "reject", "exclude"]
    bank: Name | None = Field(None, description="The bank to exclude")

    @model_validator(mode="after")
    def _check_bank(self) -> Self:
        if (self.verdict == "exclude") != (self.bank is not None):
            raise ValueError("name a bank if, and only if, the verdict is `exclude`")
        return self


class RunBank(Message):
    bank: str
    state: BankState
    reason: str | None
    flagged: bool = Field(description="Its releases have been persistently far from the others'")
    refused: int = Field(description="How many of its releases were refused")
    privacy: Guarantee


class RunSummary(Message):
    id: str
    name: str | None
    state: RunState
    reason: str | None
    model: str
    round: int
    stage: str
    published_version: int | None
    created_by: str
    created_at: datetime
    ended_at: datetime | None


class RunView(RunSummary):
    options: RunOptions
    privacy: Guarantee = Field(description="The most that any one bank has spent")
    tolerance: int | None = Field(description="The dishonest banks or groups that its weakest round could withstand")
    evaluation: Evaluation | None = Field(description="The latest released holdout metrics")
    banks: list[RunBank] = Field(description="A member sees only itself")
    notes: list[str]


class RoundView(Message):
    number: int
    stage: str
    state: RoundState
    quorum: int
    tolerance: int | None
    opened_at: datetime
    deadline: datetime
    task_hash: str
    evaluation: Evaluation | None


class ContributionView(Message):
    id: int
    run: str
    round: int
    bank: str
    state: ContributionState
    reason: str | None
    received_at: datetime | None
    weight: float | None = Field(description="Its share of the aggregate")
    anomaly: float | None = Field(description="How far it was from the others in this round, allowing for its noise")
    suspicion: float | None = Field(description="Anomaly accumulated up to this round")
    training_mu2: float
    holdout_mu2: float


class VersionView(Message):
    id: int
    run: str
    number: int
    round: int
    state: VersionState
    created_at: datetime
    published_at: datetime | None
    epsilon: float | None = Field(description="The most that any bank had spent on it; null with privacy off")
    file_hash: str
    hits: list[Hit] = Field(description="Why it was held, if it was")


class Spending(Message):
    run: str
    bank: str
    mu2: float
    privacy: Guarantee


class EventView(Message):
    sequence: int
    at: str
    kind: str
    actor: str
    run: str | None
    round: int | None
    bank: str | None
    version: int | None
    details: dict[str, Any]
    previous_hash: str
    hash: str
    signature: str
