"""A running coordinator, for its staff.

>>> with Remote("operator.json") as remote:
...     run = remote.wait(remote.create_run("schema.json", {"epsilon": 0.5}).id)
"""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote, urlencode

from pydantic import BaseModel

from coordinator.access.views import BankView, InvitationRequest, Issued, Named, StaffRequest, StaffView
from coordinator.views import Decision, Explained, Page, RoundView, RunRequest, RunSummary, RunView, VersionView
from participant.http_link import Connection
from participant.service.private_files import read_private, write_private
from shared.errors import SettingsError, Unreachable
from shared.options.run import RunOptions
from shared.options.validation import validated
from shared.protocol.access import Credential, Invitation
from shared.protocol.exchange import MAX_WAIT_SECONDS
from shared.schema import Schema

log = logging.getLogger("fedvigil.remote")


class Remote:
    def __init__(self, credential: str | Path | Credential) -> None:
        self._file = None
        if not isinstance(credential, Credential):
            self._file = Path(credential)
            if not self._file.is_file():
                raise SettingsError(f"there is no credential at {self._file}; give --credential or FEDVIGIL_CREDENTIAL")
            credential = read_private(self._file, Credential)
        self.credential = credential
        self._api = Connection.to(self.credential)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()

    def create_run(
        self,
        schema: Schema | str | Path,
        options: RunOptions | Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        banks: Sequence[str] | None = None,
    ) -> RunView:
        if not isinstance(schema, Schema):
            from participant.tables.schema_file import read_schema

            schema = read_schema(Path(schema))
        given = options if isinstance(options, RunOptions) else dict(options or {})
        request = validated(RunRequest, {"name": name, "agreed_schema": schema, "options": given, "banks": banks})
        return self._api.ask("POST", "/v1/runs", request, RunView)

    def runs(self) -> list[RunSummary]:
        return self._all("/v1/runs", RunSummary)

    def run(self, run: str, wait: float = 0) -> RunView:
        """The run now, or after `wait` seconds if it is still running by then."""
        return self._api.ask("GET", f"{_path(run)}?wait={wait}", None, RunView)

    def rounds(self, run: str) -> list[RoundView]:
        return self._all(f"{_path(run)}/rounds", RoundView)

    def follow(self, run: str) -> Iterator[RunView]:
        """The run at each new round, until it ends or is held. It outwaits a restart of the coordinator."""
        yield (view := self.run(run))
        while view.state == "running":
            try:
                path = f"{_path(run)}?wait={MAX_WAIT_SECONDS}&after_round={view.round}"
                before, view = view, self._api.ask("GET", path, None, RunView)
            except Unreachable as outage:
                log.warning("%s; trying again", outage)
                time.sleep(1)
                continue
            if (view.round, view.state) != (before.round, before.state):
                yield view

    def wait(self, run: str) -> RunView:
        return list(self.follow(run))[-1]

    def cancel(self, run: str) -> RunView:
        return self._api.ask("POST", f"{_path(run)}/cancel", None, RunView)

    def promote(self, run: str, version: int, reason: str) -> RunView:
        why = validated(Explained, {"reason": reason})
        return self._api.ask("POST", f"{_path(run)}/versions/{version}/promote", why, RunView)

    def model_file(self, run: str | None = None) -> str:
        """A run's published version; by default, the consortium's current model."""
        return self._api.call("GET", f"{_path(run)}/model" if run else "/v1/model").decode(errors="replace")

    def held(self) -> list[VersionView]:
        return self._all("/v1/reviews", VersionView)

    def review(self, run: str, version: int, verdict: str, reason: str, bank: str | None = None) -> RunView:
        decision = validated(Decision, {"verdict": verdict, "reason": reason, "bank": bank})
        return self._api.ask("POST", f"{_path(run)}/versions/{version}/review", decision, RunView)

    def banks(self) -> list[BankView]:
        return self._all("/v1/banks", BankView)

    def staff(self) -> list[StaffView]:
        return self._all("/v1/staff", StaffView)

    def invite(self, bank: str, hours: float = 72) -> Invitation:
        request = validated(InvitationRequest, {"name": bank, "hours": hours})
        issued = self._api.ask("POST", "/v1/invitations", request, Issued)
        return Invitation(address=self.credential.address, name=bank, token=issued.token)

    def add_staff(self, name: str, role: str) -> Credential:
        issued = self._api.ask("POST", "/v1/staff", validated(StaffRequest, {"name": name, "role": role}), Issued)
        return Credential(address=self.credential.address, name=name, token=issued.token)

    def set_standing(self, change: Literal["suspend", "reinstate"], bank: str, reason: str) -> None:
        self._api.call("POST", f"/v1/banks/{change}", validated(Named, {"name": bank, "reason": reason}))

    def revoke(self, name: str, reason: str) -> None:
        self._api.call("POST", "/v1/revocations", validated(Named, {"name": name, "reason": reason}))

    def rotate(self) -> None:
        """Replace this credential's token, in its file too if it came from one."""
        self._store()  # if the file cannot be written, find that out while the old token still works
        token = self._api.ask("POST", "/v1/me/token", None, Issued).token
        self.credential = self.credential.model_copy(update={"token": token})
        self._store()
        self._api.close()
        self._api = Connection.to(self.credential)

    def _store(self) -> None:
        if self._file:
            write_private(self._file, self.credential.model_dump_json(indent=2))

    def _all[Item: BaseModel](self, path: str, kind: type[Item]) -> list[Item]:
        found: list[Item] = []
        while True:
            page = self._api.ask("GET", path, None, Page[kind])  # type: ignore[valid-type]
            found += page.items
            if page.next is None:
                return found
            path = f"{path.partition('?')[0]}?{urlencode({'after': page.next, 'limit': 1000})}"


def _path(run: str) -> str:
    return f"/v1/runs/{quote(run, safe='')}"
