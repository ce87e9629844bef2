"""A real coordinator and real banks in one process, which a test moves one step at a time."""

from contextlib import ExitStack

import numpy as np
from sqlalchemy import select

from coordinator.access.principals import add_principal
from coordinator.audit.reports import Selection, list_contributions, list_events, list_versions
from coordinator.database.opening import open_database
from coordinator.database.tables import rounds
from coordinator.runs.downloads import version_file
from coordinator.runs.engine import Engine
from coordinator.runs.reports import describe_run
from coordinator.runs.submission import submit_run
from coordinator.views import RunRequest
from fedvigil.simulator.direct_link import DirectLink
from participant.bank import Bank
from participant.client import Client
from participant.holdings import Holdings
from participant.privacy.ledger import Ledger
from participant.privacy.policy import Policy
from participant.privacy.snapshot import Records
from shared.arrays import sigmoid
from shared.models.file import ModelFile
from shared.protocol.exchange import Poll
from shared.protocol.task import Release
from shared.schema import Column, Schema
from shared.signing import Signer

SCHEMA = Schema(label="fraud", columns=tuple(Column(name=name) for name in ("amount", "night_share", "noise")))


def make_records(seed, rows=3000, slopes=(2.0, 1.5, 0.0)):
    random = np.random.default_rng(seed)
    values = np.asfortranarray(random.normal(size=(rows, 3)))
    return Records(values, random.random(rows) < sigmoid(values @ np.array(slopes) - 2.5))


class Consortium(ExitStack):
    def __init__(self, folder, banks=3, location=None, **policy):
        super().__init__()
        self.folder, self.location, self.signer = folder, location or folder / "coordinator.db", Signer()
        self.database = open_database(self.location, self.signer)
        self.callback(self.database.close)
        self.engine = Engine(self.database)
        self.names = [f"bank-{number}" for number in range(banks)]
        self.signers = {name: Signer() for name in self.names}
        self.records = {name: make_records(seed) for seed, name in enumerate(self.names)}
        self.peers = {name: signer.public_key for name, signer in self.signers.items()}
        self.policy = {"population": "retail", "peers": self.peers, **policy}
        with self.database.write() as transaction:
            self.tokens = {
                name: add_principal(transaction, "operator", name, "member", self.peers[name]) for name in self.names
            }
            self.tokens["operator"] = add_principal(transaction, "operator", "operator", "operator")
        self.links = {name: DirectLink(self.database, self.tokens[name]) for name in self.names}
        self.clients = {}
        for name in self.names:
            self.restart(name)

    def restart(self, name, schema=SCHEMA, bank_class=Bank, **policy):
        """Start a bank anew from its ledger on disk, as after a crash."""
        if name in self.clients:
            self.bank(name).ledger.close()
        ledger = Ledger(self.folder / name / "ledger.db")
        self.callback(ledger.close)
        holdings = Holdings(schema, lambda columns: self.records[name])
        bank = bank_class(name, holdings, Policy(**self.policy | policy), ledger, self.signers[name])
        self.clients[name] = Client(bank, self.links[name])

    def bank(self, name):
        return self.clients[name].bank

    def submit(self, **options):
        with self.database.write() as transaction:
            request = RunRequest(agreed_schema=SCHEMA, options={"rounds": 3} | options)
            self.run = submit_run(transaction, "operator", request)
        return self.run

    def step(self, *without):
        """Every bank but those named polls once, and then the engine does what is due."""
        for name, client in self.clients.items():
            if name not in without:
                client.step()
        self.engine.advance()
        return self.view()

    def until(self, stage, *without):
        while self.view().stage != stage:
            assert self.step(*without).state == "running", self.view().reason

    def finish(self, *without):
        """Play the run out. Where it waits for a bank that is left out, the deadline passes."""
        for _ in range(500):
            before = self.view().round
            if self.step(*without).round == before and self.step(*without).round == before:
                self.pass_deadline()
            if self.view().state != "running":
                return self.step(*without)
        raise AssertionError("the run does not end")

    def pass_deadline(self):
        with self.database.write() as transaction:
            transaction.connection.execute(rounds.update().filter_by(state="open").values(deadline=0))
        self.engine.advance()

    def task(self, name):
        return self.links[name].poll(Poll()).task

    def forge(self, name, **changes):
        """The bank's true release for its open task, with some fields changed, and signed by it."""
        release = Release.model_validate_json(self.bank(name).answer(self.task(name)).body)
        changes = {field: change(release) if callable(change) else change for field, change in changes.items()}
        return self.signers[name].sign(release.model_copy(update=changes).model_dump_json())

    def view(self, only_bank=None):
        with self.database.read() as connection:
            return describe_run(connection, self.run, only_bank)

    def model(self, version=None):
        with self.database.read() as connection:
            return ModelFile.parse(version_file(connection, self.run, version, None)).model

    def rounds(self):
        with self.database.read() as connection:
            return connection.execute(select(rounds).filter_by(run=self.run).order_by(rounds.c.number)).all()

    def events(self, kind):
        return [event for event in self._all(list_events) if event.kind == kind]

    def contributions(self, bank=None):
        return self._all(list_contributions, bank=bank)

    def versions(self):
        return self._all(list_versions)

    def _all(self, listing, **chosen):
        with self.database.read() as connection:
            return listing(connection, Selection(run=self.run, limit=1000, **chosen), None).items
