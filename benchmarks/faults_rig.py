"""Real services to kill: coordinator replicas behind a relay, and banks."""

import json
import multiprocessing
import os
import sys
import time
from contextlib import ExitStack
from multiprocessing.process import BaseProcess
from pathlib import Path

from benchmarks.faults_relay import Relay
from fedvigil.hosting.coordinator import CoordinatorHome
from fedvigil.hosting.probe import probe
from fedvigil.remote import Remote
from tests.hosted import free_port, write_bank

# Each service is forked from one process that has only imported the code. That spares a second at every restart.
_PRELOADED = [
    "benchmarks.faults_rig",
    "coordinator.operations.service",
    "fedvigil.cli.main",
    "participant.service.local_api",
]


class Rig(ExitStack):
    def __init__(self, folder: Path, database: str, replicas: int, banks: int) -> None:
        super().__init__()
        self.folder, self.crashes = folder, list[str]()
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(_PRELOADED)
        self._running: dict[str, BaseProcess] = {}
        self._services: dict[str, tuple[str, Path, dict[str, str]]] = {}
        self.replicas = {f"replica-{number}": free_port() for number in range(replicas)}
        self.relay = Relay(list(self.replicas.values()))
        self.callback(self.relay.close)
        self.callback(self.stop)
        with ExitStack() as undo:
            undo.push(self)
            self._start_coordinator(database)
            self._start_banks(banks)
            undo.pop_all()

    def start(self, name: str) -> None:
        arguments = (*self._services[name], self.folder / f"{name}.log")
        self._running[name] = process = self._context.Process(target=_serve, args=arguments, daemon=True)
        process.start()

    def halt(self, name: str) -> None:
        """SIGKILL."""
        process = self._running.pop(name)
        if process.exitcode is not None:
            self.crashes.append(f"{name} ended by itself, with the code {process.exitcode}")
        process.kill()
        process.join()

    def kill(self, name: str) -> None:
        self.halt(name)
        self.start(name)

    def stop(self) -> None:
        for name in list(self._running):
            self.halt(name)

    def _start_coordinator(self, database: str) -> None:
        (home := self.folder / "coordinator").mkdir(parents=True)
        settings = f'url = "http://127.0.0.1:{self.relay.port}"\ndatabase = {json.dumps(database)}\n'
        (home / "coordinator.toml").write_text(settings)
        self.home = CoordinatorHome(home)
        self.home.initialise()
        for name, port in self.replicas.items():
            self._services[name] = "coordinator", home, {"FEDVIGIL_COORDINATOR__PORT": str(port)}
            self.start(name)
        for port in self.replicas.values():
            probe("127.0.0.1", port, tls=False, wait=120)
        self.remote = self.enter_context(Remote(home / "operator.json"))

    def _start_banks(self, count: int) -> None:
        self.banks = {
            name: write_bank(self.folder / name, seed, "edition = false", "lifetime_epsilon = 1000")
            for seed, name in enumerate(f"bank-{number}" for number in range(count))
        }
        keys = {name: home.membership.join(self.remote.invite(name)).keys[0] for name, home in self.banks.items()}
        for name, home in self.banks.items():
            self._services[name] = "participant", home.folder, {"FEDVIGIL_PARTICIPANT__POLICY__PEERS": json.dumps(keys)}
            self.start(name)
        while not all(bank.online for bank in self.remote.banks()):
            assert all(process.is_alive() for process in self._running.values()), f"see the logs in {self.folder}"
            time.sleep(0.2)


def _serve(service: str, home: Path, environment: dict[str, str], log: Path) -> None:
    from fedvigil.cli.main import main

    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    os.environ.update(environment)
    sys.argv = ["fedvigil", service, "serve", "--home", str(home)]
    main()
