"""The simulated banks: real participants, with policies that allow what the run asks. Some may be dishonest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from participant.bank import Bank
from participant.holdings import Holdings
from participant.privacy.gate import Gate, Noised
from participant.privacy.ledger import Ledger
from participant.privacy.partitioned import Partitioned
from participant.privacy.policy import Policy
from participant.privacy.snapshot import Records
from shared.options.run import RunOptions
from shared.protocol.task import PaidWork, Task
from shared.protocol.terms import Terms
from shared.queries.counts import ReleasedCounts
from shared.schema import Schema
from shared.signing import Signer

if TYPE_CHECKING:
    from fedvigil.simulator.attacks.wiretap import Wiretap

LEDGER = "ledger.db"


@dataclass(frozen=True)
class Member:
    """All that it takes to start one bank, in this process or in another."""

    name: str
    schema: Schema
    records: Records | Partitioned
    policy: Policy
    folder: Path
    key: bytes = field(repr=False)
    attack: str | None = None
    accomplices: tuple[str, ...] = ()

    @property
    def rows(self) -> float:
        return len(self.records.labels) if isinstance(self.records, Records) else math.inf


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


class SimulatedBank(Bank):
    """Its sums pass through the attackers' wiretap, if there is one, before they are masked and signed."""

    def __init__(self, member: Member, wiretap: Wiretap | None) -> None:
        holdings = Holdings(member.schema, lambda columns: member.records)
        ledger = Ledger(member.folder / LEDGER)
        super().__init__(member.name, holdings, member.policy, ledger, Signer.from_pem(member.key))
        self._wiretap = wiretap

    def compute(
        self, task: Task, work: PaidWork, gate: Gate, terms: Terms, own: ReleasedCounts | None
    ) -> dict[str, Noised]:
        sums = super().compute(task, work, gate, terms, own)
        if self._wiretap is None:
            return sums
        return {name: Noised(values) for name, values in self._wiretap.intercept(self.name, task, terms, sums).items()}


def wiretap_for(members: Sequence[Member]) -> Wiretap | None:
    """One for all the banks of a process, so that attackers there can collude and overhear the honest."""
    for member in members:
        if member.attack:
            from fedvigil.simulator.attacks.wiretap import Wiretap

            return Wiretap(member.attack, member.accomplices)
    return None
