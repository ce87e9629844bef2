"""What a simulation needs of its consortium, whether that runs in this process or in several."""

from collections.abc import Sequence
from typing import Protocol

from coordinator.views import Decision, RoundView, RunRequest, RunView, VersionView
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.members import Member


class Consortium(Protocol):
    def start(self, folder: Folder, members: Sequence[Member], public_keys: dict[str, str]) -> None: ...

    def submit(self, request: RunRequest) -> RunView: ...

    def follow(self, run: RunView) -> RunView:
        """The run, once it has moved on."""
        ...

    def held(self, run: str) -> VersionView: ...

    def decide(self, version: VersionView, decision: Decision) -> RunView: ...

    def rounds(self, run: str) -> list[RoundView]: ...

    def model_file(self, run: str) -> str: ...

    def close(self) -> None:
        """Let the banks hear how the run ended, and stop everything."""
        ...
