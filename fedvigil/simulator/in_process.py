"""A consortium in one process: the banks take their turns on threads, and then the engine takes its own."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

from coordinator.audit.reports import list_versions
from coordinator.audit.selection import Selection
from coordinator.review.decisions import decide
from coordinator.runs.downloads import version_file
from coordinator.runs.engine import Engine
from coordinator.runs.reports import describe_run, list_rounds
from coordinator.runs.submission import submit_run
from coordinator.views import Decision, RoundView, RunRequest, RunView, VersionView
from fedvigil.simulator.direct_link import DirectLink
from fedvigil.simulator.folder import Folder
from fedvigil.simulator.founding import OPERATOR, found
from fedvigil.simulator.members import Member, SimulatedBank, wiretap_for
from participant.client import Client


class InProcess:
    def __init__(self) -> None:
        self._exits = ExitStack()
        self._honest: list[Client] = []
        self._attackers: list[Client] = []

    def start(self, folder: Folder, members: Sequence[Member], public_keys: dict[str, str]) -> None:
        self._database, tokens = found(folder, public_keys)
        self._exits.callback(self._database.close)
        self._engine = Engine(self._database)
        wiretap = wiretap_for(members)
        # The largest bank first, so that the threads finish together.
        for member in sorted(members, key=lambda member: -member.rows):
            bank = SimulatedBank(member, wiretap)
            self._exits.callback(bank.ledger.close)
            client = Client(bank, DirectLink(self._database, tokens[member.name]))
            (self._attackers if member.attack else self._honest).append(client)
        # The banks already fill the cores; BLAS threads on top of them would only get in the way.
        self._exits.enter_context(threadpool_limits(1, "blas"))
        self._threads = self._exits.enter_context(ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8)))

    def submit(self, request: RunRequest) -> RunView:
        with self._database.write() as transaction:
            return describe_run(transaction.connection, submit_run(transaction, OPERATOR, request))

    def follow(self, run: RunView) -> RunView:
        self._take_turns()
        self._engine.advance()
        with self._database.read() as connection:
            view = describe_run(connection, run.id)
        if view.ended_at:
            self._take_turns()
        return view

    def held(self, run: str) -> VersionView:
        with self._database.read() as connection:
            return list_versions(connection, Selection(run=run), None, state="held").items[0]

    def decide(self, version: VersionView, decision: Decision) -> RunView:
        with self._database.write() as transaction:
            decide(transaction, OPERATOR, version.run, version.number, decision)
            return describe_run(transaction.connection, version.run)

    def rounds(self, run: str) -> list[RoundView]:
        with self._database.read() as connection:
            return list_rounds(connection, run, None, after=-1, limit=1_000_000).items

    def model_file(self, run: str) -> str:
        with self._database.read() as connection:
            return version_file(connection, run, None, None)

    def close(self) -> None:
        self._exits.close()

    def _take_turns(self) -> None:
        """Attackers go last, so that they can use what the honest banks sent."""
        for clients in (self._honest, self._attackers):
            list(self._threads.map(Client.step, clients))
