"""A deployed coordinator on a thread, with real TLS, and banks' homes that have joined it."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

import httpx
import polars as pl
from typer.testing import CliRunner

from coordinator.audit.verify import verify_database
from coordinator.operations.service import create_service
from coordinator.server import Server, listen
from fedvigil.hosting.coordinator import CoordinatorHome
from fedvigil.hosting.participant import ParticipantHome
from fedvigil.hosting.process import server_tls
from fedvigil.remote import Remote
from participant.bank import Bank
from participant.client import Client
from participant.privacy.ledger import Ledger
from participant.service.readiness import check_data
from participant.tables.schema_file import write_schema
from tests.consortium import SCHEMA, make_records


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def newcomers_environment():
    """`fedvigil` and `python` are this installation's, and nothing else is set up."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("FEDVIGIL_")}
    return inherited | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "no_proxy": "localhost,127.0.0.1",
    }


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def command(group, *words, **options):
    """The command line, without the cost of a process. Errors are raised."""
    app = import_module(f"fedvigil.cli.{group}").app
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False, **options)


def write_bank(folder, seed=0, settings="", policy=""):
    folder.mkdir(parents=True, exist_ok=True)
    records = make_records(seed)
    pl.DataFrame(records.values, schema=SCHEMA.names, orient="row").with_columns(fraud=records.labels).write_csv(
        folder / "data.csv"
    )
    write_schema(SCHEMA, folder / "schema.json")
    text = f'data = "data.csv"\n{settings}\n[api]\nport = {free_port()}\n[policy]\npopulation = "retail"\n{policy}\n'
    (folder / "participant.toml").write_text(text)
    return ParticipantHome(folder)


@contextmanager
def serving(app, listener, tls=None):
    server = Server(app, tls)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        eventually(lambda: server.started)
        yield
    finally:
        app.state.changes.close()
        server.should_exit = True
        thread.join()


class Hosted(ExitStack):
    def __init__(self, folder, scheme="http", database="coordinator.db", settings="", restoring=None):
        """`restoring` is a backup, and the stopped coordinator whose address and operator this one takes over."""
        super().__init__()
        self.folder, listener = folder, listen("127.0.0.1", restoring[1].port if restoring else 0)
        self.port = listener.getsockname()[1]
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        (home := folder / "coordinator").mkdir(parents=True, exist_ok=True)
        (home / "coordinator.toml").write_text(
            f'url = "{self.url}"\ndatabase = {json.dumps(str(database))}\n{settings}'
        )
        self.home = CoordinatorHome(home)
        if restoring:
            command("coordinator", "restore", restoring[0], "--home", home)
        self.credential = self.home.initialise() or restoring[1].credential
        self.database = self.home.open()
        self.callback(self.database.close)
        chosen = self.home.settings
        tls = server_tls(chosen.certificate or home / "server.key", chosen.private_key) if chosen.serves_tls else None
        self.app = create_service(self.database, chosen.limits)
        self.enter_context(serving(self.app, listener, tls))
        self.remote = self.enter_context(Remote(self.credential))
        self.token = self.remote.credential.token
        self.http = self.enter_context(httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60))

    def call(self, token, method, path, **request):
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        return self.http.request(method, path, headers=headers, **request)

    def join(self, name, **settings):
        home = write_bank(self.folder / name, seed=len(self.remote.banks()), **settings)
        home.membership.join(self.remote.invite(name))
        return home

    @contextmanager
    def client(self, home):
        """The bank's loop as the service builds it, for a test to step."""
        ledger = Ledger(home.membership.ledger_path)
        with ExitStack() as stack:
            stack.callback(ledger.close)
            link = stack.enter_context(home.membership.link(ledger))
            holdings, identity = check_data(home.settings, home.folder / "unused").holdings, link.identity
            yield Client(Bank(identity.credential.name, holdings, home.settings.policy, ledger, identity.signer), link)

    def start(self, **options):
        return self.remote.create_run(SCHEMA, {"rounds": 2, "epsilon": 0.5} | options).id

    def finish(self, run, *homes):
        with ExitStack() as stack:
            clients = [stack.enter_context(self.client(home)) for home in homes]
            while self.remote.run(run).state == "running":
                for client in clients:
                    client.step(0.05)
            for client in clients:
                client.step()
        return self.remote.run(run)

    def events(self, kind):
        return self.call(self.token, "GET", "/v1/audit/events", params={"kind": kind}).json()["items"]

    def faults(self):
        return verify_database(self.database.engine.url.render_as_string(hide_password=False)).faults
