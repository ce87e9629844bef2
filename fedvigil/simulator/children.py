"""The processes that a simulation starts: `python -m fedvigil.simulator.children ROLE LIFELINE`."""

import json
import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing import get_context
from multiprocessing.connection import wait

from fedvigil.startup import start_quickly


def run_coordinator(lifeline: int) -> None:
    from coordinator.api.app import create_app
    from coordinator.server import Server, listen
    from fedvigil.simulator.founding import OPERATOR, found

    for folder, public_keys in map(pickle.loads, _orders()):
        database, tokens = found(folder, public_keys)
        listener = listen("127.0.0.1", 0)
        print(json.dumps([f"http://127.0.0.1:{listener.getsockname()[1]}", tokens.pop(OPERATOR), tokens]), flush=True)
        server = Server(create_app(database))
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # uvicorn raises it again after its shutdown
        _when_closed(lifeline, lambda: os.kill(os.getpid(), signal.SIGTERM))
        server.run([listener])
        database.close()


def run_banks(lifeline: int) -> None:
    """Load the participant's code once, and fork a process for each bank."""
    import httpcore  # noqa: F401 - httpx would load it in each bank

    import participant.client
    import participant.http_link  # noqa: F401
    from participant.privacy.policy import Policy
    from shared.accounting import Cost
    from shared.models.file import ModelFile
    from shared.protocol.exchange import Assignment, Delivery, Hello, Poll, Receipt, Welcome
    from shared.protocol.task import Release, Task
    from shared.protocol.terms import Terms
    from shared.signing import Signed

    # Built here once, and not at their first use in every bank.
    for message in (
        Task,
        Release,
        Policy,
        Hello,
        Welcome,
        Poll,
        Assignment,
        Receipt,
        Delivery,
        Signed,
        Cost,
        Terms,
        ModelFile,
    ):
        message.model_rebuild()
    banks = []
    for order in _orders():
        banks.append(get_context("fork").Process(target=_run_bank, args=(order, lifeline), daemon=True))
        banks[-1].start()
    # Any bank's failure ends them all, since daemons stop with their parent.
    while running := [bank.sentinel for bank in banks if bank.exitcode is None]:
        wait(running)
        if any(bank.exitcode for bank in banks):
            sys.exit(1)


def _run_bank(order: bytearray, lifeline: int) -> None:
    from fedvigil.simulator.members import SimulatedBank, wiretap_for
    from participant.client import Client
    from participant.http_link import HttpLink
    from shared.protocol.exchange import MAX_WAIT_SECONDS

    _when_closed(lifeline, lambda: os._exit(0))
    # Opened only after the fork: it may start Polars, whose threads would not survive one.
    member, url, token = pickle.loads(order)
    order.clear()
    client = Client(SimulatedBank(member, wiretap_for([member])), HttpLink(url, token))
    has_begun = False
    while not has_begun or client.bank.ledger.open_runs():
        has_begun |= bool(client.step(MAX_WAIT_SECONDS))
    client.bank.ledger.close()


def _orders() -> Iterator[bytearray]:
    while length := int.from_bytes(sys.stdin.buffer.read(8)):
        yield bytearray(sys.stdin.buffer.read(length))


def _when_closed(lifeline: int, stop: Callable[[], None]) -> None:
    def watch() -> None:
        os.read(lifeline, 1)
        stop()

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    start_quickly()
    logging.basicConfig(level=logging.ERROR)
    {"coordinator": run_coordinator, "banks": run_banks}[sys.argv[1]](int(sys.argv[2]))
