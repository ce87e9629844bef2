"""What the access routes take and return."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from coordinator.access.roles import Role
from coordinator.views import Explained
from shared.message import Message, Name

Status = Literal["active", "suspended", "left", "revoked"]


class Named(Explained):
    name: Name


class InvitationRequest(Message):
    name: Name = Field(description="The bank's name in the consortium")
    hours: float = Field(72, gt=0, le=720, description="How long the invitation lasts")


class Issued(Message):
    name: str
    token: str = Field(repr=False, description="Shown this once: only its hash is stored")
    expires_at: datetime | None = None


class StaffRequest(Message):
    name: Name
    role: Literal["operator", "reviewer", "auditor"]


class Caller(Message):
    name: str
    role: Role


class StaffView(Caller):
    status: Status
    created_at: datetime


class BankView(Message):
    name: str
    status: Status
    public_key: str
    joined_at: datetime
    last_seen: datetime | None
    online: bool = Field(description="It has asked for work within the last minute")
