"""A coordinator that says whatever a test tells it to, and the real banks that it talks to."""

from contextlib import ExitStack
from itertools import count

import numpy as np

from participant.bank import Bank
from participant.holdings import Holdings
from participant.privacy.ledger import Ledger
from participant.privacy.policy import Policy
from shared.models.flat import Network
from shared.protocol.exchange import KeyShare
from shared.protocol.measure import Measure, Request
from shared.protocol.task import Offer, Release, Task
from shared.protocol.terms import Terms
from shared.protocol.train import Train
from shared.queries.counts import Counts
from shared.signing import Signer
from tests.privacy.neighbours import COLUMNS, SCHEMA, UNIT_POLICIES, make_records

RUN = "a" * 16


def make_terms(unit="row", run=RUN, banks=("a",), **options):
    groups = (banks,) if options.get("secure_aggregation") else ()
    return Terms(run=run, agreed_schema=SCHEMA, options={"privacy_unit": unit} | options, banks=banks, groups=groups)


def measure(query=None, mu2=1e-3, part="training"):
    return Measure(requests={"sum": Request(query=query or Counts(), part=part, mu2=mu2)})


def train(encoder, **fields):
    parameters = np.zeros(Network(encoder.width, fields.get("hidden") or ()).size)
    usual = {"first_epoch": 0, "epochs": 1, "batches": 1, "learning_rate": 0.1, "stride": 1, "clip": 1, "mu2": 1e-3}
    return Train(inputs=COLUMNS, encoder=encoder, **usual | {"parameters": parameters} | fields)


def read(signed):
    return Release.model_validate_json(signed.body)


class MockCoordinator(ExitStack):
    def __init__(self, folder, banks="a", unit="row", records=None, **policy):
        super().__init__()
        self.folder, self.unit, self.names = folder, unit, tuple(banks)
        self.records = make_records(unit) if records is None else records
        self.signers = {name: Signer() for name in banks}
        peers = {name: signer.public_key for name, signer in self.signers.items()}
        self.policy = {"population": "retail", "peers": peers, **UNIT_POLICIES[unit], **policy}
        self.banks, self._rounds = {}, count(1)
        for name in banks:
            self.restart(name)

    def restart(self, name="a", **policy):
        if name in self.banks:
            self.banks[name].ledger.close()
        ledger = Ledger(self.folder / name / "ledger.db")
        self.callback(ledger.close)
        holdings = Holdings(SCHEMA, lambda columns: self.records)
        self.banks[name] = Bank(name, holdings, Policy(**self.policy | policy), ledger, self.signers[name])

    def terms(self, run=RUN, **options):
        return make_terms(self.unit, run, self.names, **options)

    def offer(self, terms, to="a"):
        return self.send(Task(run=terms.run, round=0, stage="offer", work=Offer(terms=terms)).model_dump_json(), to)

    def start(self, run=RUN, **options):
        terms = self.terms(run, **options)
        for name in self.names:
            assert self.offer(terms, name).declined is None
        return terms

    def task(self, work, run=RUN, **fields):
        return Task(run=run, stage="any", work=work, **{"round": next(self._rounds)} | fields).model_dump_json()

    def send(self, text, to="a", key_shares=()):
        return read(self.banks[to].answer(text, key_shares))

    def ask(self, work, run=RUN):
        return self.send(self.task(work, run))

    def key_share(self, text, name):
        share = self.banks[name].answer(text)
        assert isinstance(share, KeyShare), share
        return self.signers[name].sign(share.model_dump_json())

    def spent(self, name="a"):
        return self.banks[name].ledger.lifetime_mu2("retail")

    def assert_declines(self, text, reason, to="a", key_shares=()):
        """The bank says why, sends no number and pays nothing."""
        before = self.spent(to)
        release = self.send(text, to, key_shares)
        assert reason in (release.declined or "it answered")
        assert not release.sums
        assert self.spent(to) == before


def unmask(releases, grid):
    return np.sum([release.sums["sum"].view(np.int64) for release in releases], axis=0) * grid
