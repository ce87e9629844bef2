"""What verification found."""

from typing import Literal

from pydantic import BaseModel, Field, computed_field

Check = Literal["chain", "receipts", "tables", "releases", "epsilon", "replay"]
Problem = Literal["changed", "removed", "reordered", "inserted", "truncated", "rewritten", "forged", "wrong"]

MAX_FAULTS = 100


class Fault(BaseModel, frozen=True):
    check: Check
    problem: Problem
    row: str = Field(description="The table and the row, in words")
    event: int | None = Field(description="The sequence of the event at fault, or of the one that the row contradicts")
    detail: str

    def __str__(self) -> str:
        return f"{self.row}: {self.detail}"


def event_fault(check: Check, problem: Problem, sequence: int, detail: str) -> Fault:
    return Fault(check=check, problem=problem, row=f"audit_events, event {sequence}", event=sequence, detail=detail)


class Checked(BaseModel):
    events: int = 0
    receipts: int = 0
    runs: int = 0
    releases: int = 0
    rounds: int = Field(0, description="Aggregations and abandoned attempts that were replayed")
    versions: int = Field(0, description="Versions that the replay reproduced")


class Spent(BaseModel):
    run: str
    bank: str
    epsilon: float | None = Field(description="Recomputed from the tasks that the bank answered; null with privacy off")


class Verdict(BaseModel):
    format: Literal[1] = 1
    faults: list[Fault] = Field([], description=f"The first {MAX_FAULTS}: the log's own, then the others by event")
    key: str | None = Field(None, description="The public key that the signatures were checked against")
    is_key_pinned: bool = Field(False, description="False if the key was only taken from the log itself")
    head: str | None = Field(None, description="The hash of the last event")
    checked: Checked = Checked()
    largest_deviation: float = Field(0.0, description="Between a stored and a replayed number; 0 is bit for bit")
    spent: list[Spent] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.faults
