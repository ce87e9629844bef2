"""A consortium with the coordinator and each bank in a process of its own, talking HTTP over loopback."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from coordinator.views import Decision, Page, RoundView, RunRequest, RunView, VersionView
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.members import Member
from participant.http_link import Connection
from shared.errors import RunFailed

FAREWELL_SECONDS = 30
PROGRESS_SECONDS = 0.25  # describing the run after every round would slow the rounds


class Processes:
    def __init__(self) -> None:
        """The children start now, so that they load their code while this process reads the data."""
        # They watch this pipe, and stop when it closes: so none outlives this process, however it ends.
        lifeline, self._lifeline = os.pipe()
        self._coordinator, self._banks = (_launch(role, lifeline) for role in ("coordinator", "banks"))
        os.close(lifeline)
        self._operator: Connection | None = None
        self._has_ended = False

    def start(self, folder: Folder, members: Sequence[Member], public_keys: dict[str, str]) -> None:
        _send(self._coordinator, [(folder, public_keys)])
        assert self._coordinator.stdout
        if not (reply := self._coordinator.stdout.readline()):
            raise RunFailed("the coordinator's process did not start; its own message is above")
        url, operator_token, tokens = json.loads(reply)
        self._operator = Connection(url, operator_token)
        _send(self._banks, ((member, url, tokens[member.name]) for member in members))

    def submit(self, request: RunRequest) -> RunView:
        return self._api.ask("POST", "/v1/runs", request, RunView)

    def follow(self, run: RunView) -> RunView:
        have_banks_failed = bool(self._banks.poll())
        view = self._api.ask("GET", f"/v1/runs/{run.id}?wait={PROGRESS_SECONDS}", None, RunView)
        self._has_ended = view.ended_at is not None
        if have_banks_failed and not self._has_ended:
            raise RunFailed("a bank's process stopped; its own message is above")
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
        if self._has_ended:
            with suppress(subprocess.TimeoutExpired):
                self._banks.wait(FAREWELL_SECONDS)
        os.close(self._lifeline)
        for child in (self._banks, self._coordinator):
            with child:  # closes its pipes, and waits for it
                pass

    @property
    def _api(self) -> Connection:
        assert self._operator, "the consortium has not been started"
        return self._operator


def _launch(role: str, lifeline: int) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        # -P: a `shared` folder in the user's directory must not stand in for ours.
        [sys.executable, "-P", "-m", "fedvigil.simulator.children", role, str(lifeline)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[lifeline],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C reaches this process alone, which then stops them in order
    )


def _send(child: "subprocess.Popen[bytes]", items: Iterable[Any]) -> None:
    """Pickle is safe here: only a parent's own objects reach its own child."""
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:  # a child that died is noticed by whoever waits for it
        for item in items:
            order = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            child.stdin.writelines([len(order).to_bytes(8), order])
