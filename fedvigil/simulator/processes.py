"""A consortium with the coordinator and each bank in a process of its own, talking HTTP over loopback."""

import select
from collections.abc import Sequence

from coordinator.views import Decision, RoundView, RunRequest, RunView, VersionView
from fedvigil.remote import Remote
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.launch import Launch
from fedvigil.simulator.members import Member
from shared.errors import RunFailed, Unreachable
from shared.protocol.access import Credential

FAREWELL_SECONDS = 30
PROGRESS_SECONDS = 0.25  # describing the run after every round would slow the rounds


class Processes:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._operator: Remote | None = None
        self._has_ended = False

    def start(self, folder: Folder, members: Sequence[Member], public_keys: dict[str, str]) -> None:
        if not (reply := self._launch.order([(folder, public_keys), *members])):
            raise RunFailed("the services' processes did not start; their own message is above")
        self._operator = Remote(Credential.model_validate_json(reply))

    def submit(self, request: RunRequest) -> RunView:
        return self._remote.create_run(request.agreed_schema, request.options)

    def follow(self, run: RunView) -> RunView:
        try:
            view = self._remote.run(run.id, PROGRESS_SECONDS)
        except Unreachable:
            raise RunFailed("one of the services' processes stopped; its own message is above") from None
        self._has_ended = view.ended_at is not None
        return view

    def held(self, run: str) -> VersionView:
        return next(version for version in self._remote.held() if version.run == run)

    def decide(self, version: VersionView, decision: Decision) -> RunView:
        return self._remote.review(version.run, version.number, decision.verdict, decision.reason, decision.bank)

    def rounds(self, run: str) -> list[RoundView]:
        return self._remote.rounds(run)

    def model_file(self, run: str) -> str:
        return self._remote.model_file(run)

    def close(self) -> None:
        if self._operator:
            self._operator.close()
        if self._has_ended and (line := self._launch.process.stdout):
            select.select([line], [], [], FAREWELL_SECONDS)  # it closes when the banks have ended

    @property
    def _remote(self) -> Remote:
        assert self._operator, "the consortium has not been started"
        return self._operator
