"""The simulated banks: real participants, with policies that allow what the run asks. Some may be dishonest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from participant.bank import Bank
from participant.holdings import Holdings
from participant.privacy.gate import Gate, Noised
from participant.privacy.ledger import Ledger
from participant.privacy.policy import Policy
from participant.privacy.snapshot import Records
from shared.arrays import Floats
from shared.options.run import RunOptions
from shared.protocol.task import PaidWork, Task
from shared.protocol.terms import Terms
from shared.queries.counts import ReleasedCounts
from shared.schema import Schema
from shared.signing import Signer

if TYPE_CHECKING:
    from fedvigil.simulator.attacks.adversary import Adversary


@dataclass(frozen=True)
class Member:
    """All that it takes to start one bank, in this process or in another."""

    name: str
    schema: Schema
    records: Records
    policy: Policy
    folder: Path
    key: bytes = field(repr=False)
    attack: str | None = None
    accomplices: tuple[str, ...] = ()


def policy_for(options: RunOptions, unit: str | None, peers: dict[str, str]) -> Policy:
    return Policy(
        population="simulation",
        unit_column=unit,
        protect_institution=options.privacy_unit == "institution",
        delta=options.delta,
        run_epsilon=options.epsilon,
        lifetime_epsilon=max(options.epsilon, 4.0),
        allow_no_privacy=not options.privacy,
        peers=peers if options.secure_aggregation else {},
        allow_shared_noise=options.secure_aggregation,
    )


# The latest round's honest sums, by bank. Sharing it lets attackers see more than real ones could.
Overheard = dict[str, tuple[int, dict[str, Floats]]]


class SimulatedBank(Bank):
    def __init__(self, member: Member, overheard: Overheard) -> None:
        holdings = Holdings(member.schema, lambda columns: member.records)
        ledger = Ledger(member.folder / "ledger.db")
        super().__init__(member.name, holdings, member.policy, ledger, Signer.from_pem(member.key))
        self._member, self._overheard = member, overheard
        self._adversary: Adversary | None = None

    def compute(
        self, task: Task, work: PaidWork, gate: Gate, terms: Terms, own: ReleasedCounts | None
    ) -> dict[str, Noised]:
        sums = super().compute(task, work, gate, terms, own)
        if self._member.attack is None:
            self._overheard[self.name] = task.round, dict(sums)
            return sums
        from fedvigil.simulator.attacks.adversary import Adversary

        self._adversary = self._adversary or Adversary(self._member.attack, self._member.accomplices, terms)
        seen = {bank: honest for bank, (number, honest) in self._overheard.items() if number == task.round}
        forged = self._adversary.forge(task, seen | {self.name: dict(sums)})[self.name]
        return {name: Noised(values) for name, values in forged.items()}
