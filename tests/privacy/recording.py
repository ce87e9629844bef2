"""Record one bank's side of a real run, and play it again on other records with the gate's outputs frozen.

If all that leaves a bank is computed from the gate's outputs, the second play sends the very same bytes. What the
gate was given may differ, and how far it differs is the privacy that was really spent.
"""

from collections import deque
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from coordinator.runs.submission import submit_run
from coordinator.views import RunRequest
from participant.bank import Bank
from participant.client import Client
from participant.holdings import Holdings
from participant.privacy.ledger import Ledger
from tests.privacy.neighbours import SCHEMA, make_records

WATCHED = "bank-0"
NO_HOLDS = {"hold_sign_flips": False}


@dataclass(frozen=True)
class Passage:
    """One vector's way through the gate."""

    exact: np.ndarray
    settings: tuple  # bound, length and μ²
    noised: np.ndarray


def watched_bank(passages, frozen=None):
    class WatchedBank(Bank):
        def compute(self, task, work, gate, terms, own):
            add_noise = gate._add_noise

            def watch(exact, *settings):
                noised = add_noise(exact, *settings) if frozen is None else frozen[len(passages)].noised
                passages.append(Passage(exact.copy(), settings[:3], noised.copy()))
                return noised.copy()

            gate._add_noise = watch
            return super().compute(task, work, gate, terms, own)

    return WatchedBank


class Tap:
    """A link that notes each call and its reply."""

    def __init__(self, link, calls):
        self._link, self._calls = link, calls

    def __getattr__(self, method):
        def call(message, *then):
            self._calls.append((method, message, reply := getattr(self._link, method)(message, *then)))
            return reply

        return call


class Playback:
    """A link that gives the recorded replies, for as long as it gets the recorded calls."""

    def __init__(self, calls):
        self.left = deque(calls)

    def __getattr__(self, method):
        def call(message, *then):
            *recorded, reply = self.left.popleft()
            is_same = [method, message] == recorded
            assert is_same, f"the coordinator can tell the records apart, at this {method}: {message!r:.600}"
            return reply

        return call


@dataclass
class Recording:
    calls: list = field(default_factory=list)
    passages: list = field(default_factory=list)

    def record(self, consortium, unit, options):
        consortium.records = {name: make_records(unit, seed=seed) for seed, name in enumerate(consortium.names)}
        consortium.links[WATCHED] = Tap(consortium.links[WATCHED], self.calls)
        for name in consortium.names:
            consortium.restart(name, SCHEMA, watched_bank(self.passages) if name == WATCHED else Bank)
        with consortium.database.write() as transaction:
            request = RunRequest(agreed_schema=SCHEMA, options={"privacy_unit": unit, "review": NO_HOLDS} | options)
            consortium.run = submit_run(transaction, "operator", request)
        self.bank, self.records = consortium.bank(WATCHED), consortium.records[WATCHED]
        view = consortium.finish()
        assert view.state == "finished", view.reason
        self.charged = self.bank.ledger.run_cost(consortium.run).mu2
        return self

    def replay(self, records, folder):
        """Each vector before its noise. It fails at the first message that differs from the recorded one."""
        passages, link = [], Playback(self.calls)
        with closing(Ledger(folder / "ledger.db")) as ledger:
            ledger.rows("PRAGMA synchronous = OFF")
            holdings = Holdings(SCHEMA, lambda columns: records)
            bank = watched_bank(passages, self.passages)(WATCHED, holdings, self.bank.policy, ledger, self.bank.signer)
            client = Client(bank, link)
            while link.left:
                client.step()
        assert [each.settings for each in passages] == [each.settings for each in self.passages]
        assert all(np.isfinite(each.exact).all() for each in passages)
        return [each.exact for each in passages]
