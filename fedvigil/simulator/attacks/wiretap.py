"""Let attackers that answer one at a time act together, on all that the simulated banks of this process release."""

import threading
from collections.abc import Sequence

from fedvigil.simulator.attacks.adversary import Adversary, Sums
from fedvigil.simulator.attacks.registry import ATTACKS
from shared.protocol.task import Task
from shared.protocol.terms import Terms


class Wiretap:
    """One for a run. In each round the honest banks must pass through it before the attackers do."""

    def __init__(self, attack: str, attackers: Sequence[str]) -> None:
        self._attack, self._attackers = attack, attackers
        self._lock = threading.Lock()
        self._adversary: Adversary | None = None
        self._round = -1
        self._honest: dict[str, Sums] = {}
        self._forged: dict[str, Sums] = {}
        self._introduced: set[str] = set()  # attackers whose size the adversary knows

    def intercept(self, bank: str, task: Task, terms: Terms, sums: Sums) -> Sums:
        """What the bank sends in place of its true, unmasked sums."""
        with self._lock:
            if task.round != self._round:
                self._round, self._honest, self._forged = task.round, {}, {}
            if bank not in self._attackers:
                self._honest[bank] = sums
                return sums
            if bank not in self._forged:
                self._adversary = self._adversary or Adversary(self._attack, self._attackers, terms)
                seen = {bank: sums}
                if ATTACKS[self._attack].needs_peers:
                    # Such a forgery follows from the honest sums alone, so the first attacker makes everyone's.
                    accomplices = self._introduced if bank in self._introduced else ()
                    seen |= self._honest | dict.fromkeys(accomplices, sums)
                self._forged |= self._adversary.forge(task, seen)
                self._introduced.add(bank)
            return self._forged[bank]
