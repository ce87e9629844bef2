"""A consortium with the coordinator and each bank in a process of its own, talking HTTP over loopback."""

import json
import select
from collections.abc import Sequence

from coordinator.views import Decision, Page, RoundView, RunRequest, RunView, VersionView
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.launch import Launch
from fedvigil.simulator.members import Member
from participant.http_link import Connection
from shared.errors import RunFailed, Unreachable

FAREWELL_SECONDS = 30
PROGRESS_SECONDS = 0.25  # describing the run after every round would slow the rounds


class Processes:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._operator: Connection | None = None
        self._has_ended = False

    def start(self, folder: Folder, members: Sequence[Member], public_keys: dict[str, str]) -> None:
        if not (reply := self._launch.order([(folder, public_keys), *members])):
            raise RunFailed("the services' processes did not start; their own message is above")
        self._operator = Connection(*json.loads(reply))

    def submit(self, request: RunRequest) -> RunView:
        return self._api.ask("POST", "/v1/runs", request, RunView)

    def follow(self, run: RunView) -> RunView:
        try:
            view = self._api.ask("GET", f"/v1/runs/{run.id}?wait={PROGRESS_SECONDS}", None, RunView)
        except Unreachable:
            raise RunFailed("one of the services' processes stopped; its own message is above") from None
        self._has_ended = view.ended_at is not None
        return view

    def held(self, run: str) -> VersionView:
        return self._api.ask("GET", f"/v1/reviews?run={run}", None, Page[VersionView]).items[0]

    def decide(self, version: VersionView, decision: Decision) -> RunView:
        return self._api.ask("POST", f"/v1/runs/{version.run}/versions/{version.number}/review", decision, RunView)

    def rounds(self, run: str) -> list[RoundView]:
        found: list[RoundView] = []
        after: int | None = -1
        while after is not None:
            page = self._api.ask("GET", f"/v1/runs/{run}/rounds?limit=1000&after={after}", None, Page[RoundView])
            found, after = found + page.items, page.next
        return found

    def model_file(self, run: str) -> str:
        return self._api.call("GET", f"/v1/runs/{run}/model").decode()

    def close(self) -> None:
        if self._operator:
            self._operator.close()
        if self._has_ended and (line := self._launch.process.stdout):
            select.select([line], [], [], FAREWELL_SECONDS)  # it closes when the banks have ended

    @property
    def _api(self) -> Connection:
        assert self._operator, "the consortium has not been started"
        return self._operator
