import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest

from benchmarks.faults_rig import Rig
from coordinator.audit.verify import verify_database
from coordinator.server import listen
from participant.client import Client
from participant.http_link import HttpLink
from tests.consortium import SCHEMA

# The real coordinator, except that it kills itself when it is about to aggregate the given round.
COORDINATOR = """
import os, signal, socket, sys
from coordinator.api.app import create_app
from coordinator.database.opening import open_database
from coordinator.runs import course
from coordinator.server import Server
from shared.signing import Signer

absorb = course.Course.absorb
def absorb_or_die(self, task, releases):
    if task.round == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
    return absorb(self, task, releases)
course.Course.absorb = absorb_or_die
database = open_database(sys.argv[1], Signer.from_pem(sys.stdin.buffer.read()))
Server(create_app(database)).run([socket.socket(fileno=int(sys.argv[2]))])
"""


def test_a_coordinator_killed_between_the_uploads_and_their_aggregation_resumes_by_itself(consortium):
    group = consortium()
    group.submit(quorum=3)
    group.until("training")
    fatal = group.view().round + 1
    stop, finished = threading.Event(), threading.Semaphore(0)

    with ExitStack() as exits:
        listener = exits.enter_context(listen("127.0.0.1", 0))

        def start(dies_at):
            words = [sys.executable, "-c", COORDINATOR, group.location, listener.fileno(), dies_at]
            process = subprocess.Popen(list(map(str, words)), stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
            exits.enter_context(process)
            exits.callback(process.kill)
            with process.stdin:
                process.stdin.write(group.signer.pem())
            return process

        for name in group.names:
            link = HttpLink(f"http://127.0.0.1:{listener.getsockname()[1]}", group.tokens[name], timeout=2)
            client = Client(group.bank(name), exits.enter_context(closing(link)), lambda *model: finished.release())
            thread = threading.Thread(target=client.run, args=[stop])
            thread.start()
            exits.callback(thread.join)
        exits.callback(listener.close)

        exits.callback(stop.set)
        assert start(dies_at=fatal).wait(120) == -signal.SIGKILL
        assert (group.rounds()[-1].number, group.rounds()[-1].state) == (fatal, "closed")
        start(dies_at=-1)
        exits.callback(stop.set)
        assert all(finished.acquire(timeout=120) for _ in group.names)

    view = group.view()
    assert view.state == "finished"
    made_in = [version.round for version in group.versions()]
    assert len(made_in) == len(set(made_in))
    for name in group.names:
        assert group.bank(name).ledger.last_sequence() == view.round + 1, "one charge a round"
    assert verify_database(group.location).faults == []


@pytest.mark.parametrize(("quorum", "state"), [(None, "finished"), (3, "failed")])
def test_a_killed_bank_is_left_behind_at_the_deadline_or_named_as_the_cause(tmp_path, quorum, state):
    with Rig(tmp_path, "coordinator.db", replicas=1, banks=3) as rig:
        options = {"rounds": 60, "quorum": quorum, "round_seconds": 5, "offer_seconds": 60}
        run = rig.remote.create_run(SCHEMA, options).id
        next(view for view in rig.remote.follow(run) if view.stage == "training")
        rig.halt("bank-1")
        view = rig.remote.wait(run)
    assert view.state == state
    if state == "failed":
        assert "bank-1: no release" in view.reason
    else:
        spent = {bank.bank: bank.privacy.epsilon for bank in view.banks}
        assert spent["bank-1"] < spent["bank-0"] <= 1
