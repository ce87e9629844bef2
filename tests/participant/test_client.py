from coordinator.runs.submission import cancel_run
from participant.client import SHORT_WAIT_SECONDS
from shared.protocol.exchange import MAX_WAIT_SECONDS
from tests.consortium import Consortium


def test_no_long_poll_starts_while_a_cancelled_offer_is_still_listed(tmp_path, monkeypatch):
    with Consortium(tmp_path, banks=1, require_approval=True) as group:
        client, link, waits = group.clients["bank-0"], group.links["bank-0"], []
        run, poll = group.submit(), link.poll

        def at_once(asked):
            waits.append(asked.wait)
            return poll(asked.model_copy(update={"wait": 0}))

        group.step()
        group.step()
        assert run in client.undecided
        with group.database.write() as transaction:
            cancel_run(transaction, "operator", run)
        monkeypatch.setattr(link, "poll", at_once)
        for _ in range(3):
            if client.undecided:
                client.step(MAX_WAIT_SECONDS)
        assert not client.undecided
        assert set(waits) == {SHORT_WAIT_SECONDS}
