"""The states of a run and its parts, as the database and the API spell them."""

from typing import Literal

RunState = Literal["running", "held", "finished", "failed", "cancelled"]
LIVE: tuple[RunState, ...] = ("running", "held")
BY_BANK = ". By bank: "  # in the reason why a run failed, what follows this is for the staff alone

# open → closed → committed or abandoned; or closed → held, and back to closed once a reviewer has decided.
RoundState = Literal["open", "closed", "held", "committed", "abandoned"]

BankState = Literal["invited", "joined", "left"]

ContributionState = Literal[
    "expected",
    "accepted",
    "refused",  # by the coordinator
    "declined",  # by the bank
    "missed",  # the round closed without it
    "waived",  # the round ended early, through no fault of this bank
    "excluded",  # accepted, then set aside by a reviewer
]

VersionState = Literal["accepted", "held", "rejected"]
