"""Host a simulation's services: load what they share once, then fork the coordinator and each bank.

Standard input brings the folder and the banks' keys, then each bank. Standard output gets the operator's
credential, and closes when the banks have ended.
"""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from fedvigil.startup import start_quickly


def host(lifeline: int) -> None:
    _build_messages()
    line, coordinators_end = Pipe()
    coordinator = _fork(_run_coordinator, coordinators_end, lifeline)
    coordinators_end.close()
    try:
        _load_participant()
        orders = _orders()
        if founding := next(orders, None):
            line.send_bytes(founding)
            members = list(orders)
            url, credential, tokens = line.recv()
            print(credential, flush=True)
            _outwait([_fork(_run_bank, members, place, url, tokens, lifeline) for place in range(len(members))])
            os.read(lifeline, 1)
    finally:
        coordinator.terminate()
        coordinator.join()


def _build_messages() -> None:
    """Otherwise each process would build them at their first use."""
    from shared.accounting import Cost
    from shared.models.file import ModelFile
    from shared.protocol.exchange import Assignment, Delivery, Hello, Poll, Receipt, Welcome
    from shared.protocol.task import Release, Task
    from shared.protocol.terms import Terms
    from shared.signing import Signed

    for message in (Cost, Signed, Terms, Task, Release, ModelFile, Hello, Welcome, Poll, Delivery, Assignment, Receipt):
        message.model_rebuild()


def _load_participant() -> None:
    import httpcore  # noqa: F401 - httpx would load it in each bank

    import fedvigil.simulator.members  # noqa: F401
    import participant.client
    import participant.http_link  # noqa: F401


def _run_coordinator(line: Connection[object, object], lifeline: int) -> None:
    from coordinator.api.app import create_app
    from coordinator.server import Server, listen
    from fedvigil.simulator.founding import OPERATOR, found
    from shared.protocol.access import Address, Credential

    _when_closed(lifeline, lambda: os.kill(os.getpid(), signal.SIGTERM))
    database, tokens = found(*pickle.loads(line.recv_bytes()))
    listener = listen("127.0.0.1", 0)
    assert database.signer
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    address = Address(url=url, authority=None, coordinator_key=database.signer.public_key)
    line.send((url, Credential(address=address, name=OPERATOR, token=tokens.pop(OPERATOR)).model_dump_json(), tokens))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again after its shutdown
    try:
        Server(create_app(database)).run([listener])
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        database.close()


def _run_bank(members: list[bytes], place: int, url: str, tokens: dict[str, str], lifeline: int) -> None:
    from fedvigil.simulator.members import SimulatedBank, wiretap_for
    from participant.client import Client
    from participant.http_link import HttpLink
    from shared.protocol.exchange import MAX_WAIT_SECONDS

    _when_closed(lifeline, lambda: os._exit(0))
    order = members[place]
    members.clear()  # the other banks' records
    # Opened only after the fork: it may start Polars, whose threads would not survive one.
    member = pickle.loads(order)
    del order
    client = Client(SimulatedBank(member, wiretap_for([member])), HttpLink(url, tokens[member.name]))
    has_begun = False
    while not has_begun or client.bank.ledger.open_runs():
        has_begun |= bool(client.step(MAX_WAIT_SECONDS))
    client.bank.ledger.close()


def _fork(run: Callable[..., None], *arguments: object) -> BaseProcess:
    def quietly() -> None:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # standard output is the host's line to its parent
        run(*arguments)

    process = get_context("fork").Process(target=quietly, daemon=True)
    process.start()
    return process


def _outwait(banks: list[BaseProcess]) -> None:
    """Any bank's failure ends them all, since daemons stop with their parent."""
    while running := [bank.sentinel for bank in banks if bank.exitcode is None]:
        wait(running)
        if any(bank.exitcode for bank in banks):
            sys.exit(1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _orders() -> Iterator[bytes]:
    while length := int.from_bytes(sys.stdin.buffer.read(8)):
        yield sys.stdin.buffer.read(length)


def _when_closed(lifeline: int, stop: Callable[[], None]) -> None:
    def watch() -> None:
        os.read(lifeline, 1)
        stop()

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    start_quickly()
    logging.basicConfig(level=logging.ERROR)
    host(int(sys.argv[1]))
