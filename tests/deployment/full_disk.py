"""Fill the disk under a coordinator and a bank in the middle of a run, and then free it."""

import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from shared.errors import StorageError, Unreachable
from shared.protocol.exchange import Poll
from tests.hosted import Hosted

disk = Path(sys.argv[1])


@contextmanager
def full():
    with (disk / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        for _ in range(10_000):  # more than the disk holds, and no more
            filler.write(bytes(4096))
    yield
    (disk / "filler").unlink()


with Hosted(disk) as hosted:
    home = hosted.join("north")
    run = hosted.start()
    with hosted.client(home) as client:
        client.step(25)
        link, ledger = client._link, client.bank.ledger
        task = link.poll(Poll(wait=25)).task
        with full(), pytest.raises(StorageError, match=r"disk is full.*nothing is sent unrecorded"):
            client.step()
        assert ledger.run_cost(run).mu2 == 0 == hosted.remote.run(run).privacy.epsilon

        release = client.bank.answer(task)
        with full():
            with pytest.raises(Unreachable, match=r"503.*disk is full"):
                link.send_release(release)
            with pytest.raises(StorageError, match=r"No space left|disk is full"):
                hosted.home.back_up(disk / "backup")
            assert hosted.remote.run(run).state == "running"
    view = hosted.finish(run, home)
    assert view.state == "finished"
    assert home.budget().epsilon_spent == pytest.approx(view.privacy.epsilon)
    assert hosted.faults() == []
print("nothing was lost")
