"""The bank edition is made from exact records, so the coordinator must not be able to tell how making it went."""

import threading
from queue import SimpleQueue
from types import SimpleNamespace

from participant.client import Client
from participant.service.models import Models
from participant.service.settings import ParticipantSettings
from shared.protocol.exchange import Poll
from tests.privacy.recording import Tap


def test_a_bank_polls_on_alike_while_its_edition_is_being_built_and_after_that_fails(consortium, monkeypatch, tmp_path):
    builders, may_fail = SimpleQueue(), threading.Event()

    def build_edition(*arguments):
        builders.put(threading.current_thread())
        if threading.current_thread() is not threading.main_thread():
            may_fail.wait()
        raise MemoryError("a crafted model does this on some records and not on others")

    monkeypatch.setattr("participant.edition.building.build_edition", build_edition)
    members, calls = consortium(1), []
    bank = members.bank("bank-0")
    settings = ParticipantSettings(data=tmp_path / "unread.csv", policy=bank.policy)
    models = Models(tmp_path, bank.name, settings, SimpleNamespace(for_edition=lambda: (None, None)), bank.ledger)
    models.start()
    client = members.clients[bank.name] = Client(bank, Tap(members.links[bank.name], calls), models.keep)

    members.submit(rounds=1)
    members.finish()
    builder = builders.get(timeout=60)
    client.step()
    may_fail.set()
    models._waiting.put("")  # ends the builder, once it has dealt with the failure
    builder.join(timeout=60)
    client.step()

    fetched = [method for method, *_ in calls].index("model_file")
    assert {(method, message) for method, message, _ in calls[fetched + 1 :]} == {("poll", Poll())}
    assert client.problem is None
