"""The participant's loop: ask for a task, answer it, and come back after any outage."""

import logging
import random
import threading
from collections.abc import Callable

from pydantic import ValidationError

from participant.bank import Bank, Undecided
from participant.link import Link
from shared.errors import Conflict, Declined, ModelFileError, NotFound, StorageError, TooLarge, Unreachable, explain
from shared.models.file import ModelFile
from shared.protocol.exchange import MAX_OPEN_RUNS, MAX_WAIT_SECONDS, Assignment, Hello, KeyShare, Poll, Welcome
from shared.protocol.terms import Terms
from shared.signing import Signed
from shared.version import PROTOCOL, __version__

log = logging.getLogger("fedvigil.participant")

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 15.0
SHORT_WAIT_SECONDS = 1.0  # so that an offer's approval or withdrawal is noticed, and a receipt arrives, soon


class Client:
    def __init__(
        self, bank: Bank, link: Link, on_model: Callable[[ModelFile, str], None] = lambda file, text: None
    ) -> None:
        """`on_model` gets each finished run's published version, checked, along with the file's text."""
        self.bank, self._link, self._on_model = bank, link, on_model
        self.welcome: Welcome | None = None
        self.problem: str | None = "not connected yet"
        self.undecided: dict[str, Terms] = {}
        self.busy = threading.Lock()  # held while answering, so that a shutdown can let the answer go out
        self._set_aside: set[str] = set()
        self._next: Assignment | None = None  # came with the last receipt

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set. Only what needs the operator ends it sooner: a refusal, or a stale ledger."""
        pause = FIRST_PAUSE_SECONDS
        while not stop.is_set():
            try:
                self.step(MAX_WAIT_SECONDS)
                pause = FIRST_PAUSE_SECONDS
            except (Unreachable, StorageError) as outage:
                if str(outage) != self.problem:
                    log.warning("%s; trying again", outage)
                self.welcome, self.problem = None, str(outage)
                stop.wait(pause * random.uniform(0.5, 1.0))  # uneven, so that banks do not all return at once
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def step(self, wait: float = 0.0) -> Assignment:
        """One poll, and the answer to whatever it brought."""
        if self.welcome is None:
            self._greet()
        assignment, self._next = self._next, None
        if not assignment:
            assignment = self._link.poll(self._poll(min(wait, SHORT_WAIT_SECONDS) if self.undecided else wait))
        if not assignment:
            # Ask for the waiting offers again: by now they may have been decided, or withdrawn.
            self.undecided = {run: terms for run, terms in self.undecided.items() if run in self._set_aside}
            self._set_aside.clear()
        with self.busy:
            for run, state in assignment.ended.items():
                self._close(run, state)
            if assignment.task:
                self._answer(assignment.task, assignment.key_shares, min(wait, SHORT_WAIT_SECONDS))
        return assignment

    def _poll(self, wait: float) -> Poll:
        return Poll(wait=wait, open_runs=self.bank.ledger.open_runs(), undecided=tuple(self._set_aside)[:MAX_OPEN_RUNS])

    def _greet(self) -> None:
        welcome = self._link.hello(Hello(protocol=PROTOCOL, software=__version__))
        if welcome.protocol != PROTOCOL:
            raise Conflict(
                f"the coordinator speaks protocol {welcome.protocol} (fedvigil {welcome.software}), and this bank "
                f"speaks protocol {PROTOCOL} (fedvigil {__version__}); upgrade the older one"
            )
        if welcome.bank != self.bank.name:
            raise Conflict(f"this bank is {self.bank.name!r}, but its token belongs to {welcome.bank!r}")
        self.bank.check_ledger(welcome.last_release)
        self.welcome, self.problem = welcome, None
        log.info("connected as %s", welcome.bank)

    def _answer(self, task: str, key_shares: tuple[Signed, ...], wait: float) -> None:
        try:
            answer = self.bank.answer(task, key_shares)
        except ValidationError as error:
            raise Unreachable(f"the coordinator sent something that is not a task: {explain(error)}") from None
        if isinstance(answer, Undecided):
            if answer.terms.run not in self.undecided:
                log.warning("run %s waits for this bank's approval", answer.terms.run)
            self.undecided = self.undecided | {answer.terms.run: answer.terms}
            self._set_aside.add(answer.terms.run)
        elif isinstance(answer, KeyShare):
            self._link.send_key_share(self.bank.signer.sign(answer.model_dump_json()))
        else:
            self._release(task, answer, wait)

    def _release(self, task: str, release: Signed, wait: float) -> None:
        assert self.welcome
        if release.key != self.bank.signer.public_key:
            release = self.bank.signer.sign(release.body)  # it was stored before the key was rotated
        try:
            receipt = self._link.send_release(release, self._poll(wait) if wait else None)
        except TooLarge as refusal:
            # Sending it again would fail again. Its size follows from the task, so saying this reveals nothing.
            receipt = self._link.send_release(self.bank.decline(task, Declined(f"its release is too large: {refusal}")))
        self._next = receipt.next
        if not receipt.accepted:
            log.warning("the coordinator did not use the release: %s", receipt.reason)
        if receipt.head.is_by(self.welcome.coordinator_key):
            self.bank.ledger.keep_receipt(receipt.head)
        else:
            log.error("a receipt is not signed by the coordinator's key")

    def _close(self, run: str, state: str) -> None:
        assert self.welcome
        if state == "finished" and run in self.bank.ledger.open_runs():
            try:
                text = self._link.model_file(run)
                self._on_model(signed_model(text, self.welcome.coordinator_key, run), text)
            except (ModelFileError, NotFound) as error:
                log.error("%s", error)
        self.bank.end_run(run, state)
        log.info("run %s ended: %s", run, state)


def signed_model(text: str, coordinator_key: str, run: str | None) -> ModelFile:
    origin = f"the model of run {run}" if run else "the consortium's model"
    file = ModelFile.parse(text, origin)
    if run not in (None, file.run) or not file.signature or file.signature.key != coordinator_key:
        raise ModelFileError(f"{origin} is not signed by the coordinator")
    return file
