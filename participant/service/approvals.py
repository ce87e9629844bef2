"""The bank operator's word on offered runs. It is tied to the very terms that the operator saw, not to a run's id."""

import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from participant.service.private_files import read_private, write_private
from shared.message import Message
from shared.protocol.terms import Terms
from shared.signing import Hex32, digest

log = logging.getLogger("fedvigil.participant")


def terms_hash(terms: Terms) -> str:
    return digest(terms.model_dump_json())


class WaitingOffer(Message):
    terms: Terms
    terms_hash: Hex32


class Answer(Message):
    terms_hash: Hex32 = Field(description="Of the offer that was read")
    approved: bool


class Approval(Message):
    format: Literal[1] = 1
    approved: bool
    at: datetime
    terms: Terms


class Approvals:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def decision(self, terms: Terms) -> bool | None:
        path = self._path(terms)
        return read_private(path, Approval).approved if path.exists() else None

    def decide(self, terms: Terms, approved: bool) -> None:
        decision = Approval(approved=approved, at=datetime.now(UTC), terms=terms)
        write_private(self._path(terms), decision.model_dump_json())
        log.info("the operator %s run %s", "approved" if approved else "turned down", terms.run)

    def _path(self, terms: Terms) -> Path:
        return self._folder / f"{terms.run}-{terms_hash(terms)}.json"
