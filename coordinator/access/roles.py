"""The four roles, and who is calling."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["operator", "reviewer", "auditor", "member"]

# For the API and the dashboard alike.
OPERATORS: tuple[Role, ...] = ("operator",)
REVIEWERS: tuple[Role, ...] = (*OPERATORS, "reviewer")
STAFF: tuple[Role, ...] = (*REVIEWERS, "auditor")


@dataclass(frozen=True)
class Principal:
    name: str
    role: Role
    public_key: str | None = None  # a member's, with which its releases are checked

    @property
    def only_bank(self) -> str | None:
        """The one bank whose figures this caller may see; None if it may see them all."""
        return self.name if self.role == "member" else None
