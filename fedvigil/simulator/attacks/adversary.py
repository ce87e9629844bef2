"""The attackers of one run, acting as one."""

from collections.abc import Mapping, Sequence

import numpy as np

from coordinator.aggregation.combine import combine, panels
from coordinator.aggregation.registry import RULES
from coordinator.aggregation.suspicion import Suspicion
from fedvigil.simulator.attacks.forgeries import Sight
from fedvigil.simulator.attacks.registry import ATTACKS
from shared.accounting import PART_SHARES
from shared.arrays import Floats
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, PaidWork, Task
from shared.protocol.terms import Terms
from shared.protocol.work import Reading
from shared.queries.counts import ReleasedCounts

Sums = Mapping[str, Floats]


class Adversary:
    def __init__(self, name: str, attackers: Sequence[str], terms: Terms) -> None:
        self._attack, self._attackers, self._terms = ATTACKS[name], frozenset(attackers), terms
        self._random = np.random.default_rng(terms.options.seed)
        self._counts: dict[str, ReleasedCounts] = {}
        self._suspicion: dict[str, Suspicion] = {}  # its own copy of what the coordinator remembers

    def forge(self, task: Task, sums: Mapping[str, Sums]) -> dict[str, dict[str, Floats]]:
        """Given the true, unmasked sums of the banks that it can see, what the attackers among them send.

        It must be shown every paid round, the counts first.
        """
        work, options = task.work, self._terms.options
        forged = {bank: dict(sums[bank]) for bank in sorted(sums) if bank in self._attackers}
        if self._attack.forge is None or isinstance(work, Offer) or not forged:
            return forged
        for bank, released in sums.items():
            if isinstance(work, Measure) and (counts := work.counts_in(released, self._terms)):
                self._counts[bank] = counts

        attackers = np.array([bank in forged for bank in sorted(sums)])
        for name, panel in panels(self._read(work, sums), options.tolerance, self._suspicion).items():
            kind = work.requests[name].query.kind if isinstance(work, Measure) else work.kind
            if kind != "counts" or self._attack.forges_counts:
                rows = self._attack.forge(Sight(panel, attackers, kind, RULES[options.aggregator], self._random))
                for bank, row in zip(forged, rows, strict=True):
                    forged[bank] |= self._as_sums(work, name, row, self._counts[bank])

        if self._attack.needs_peers:
            sent = self._read(work, {**sums, **forged})
            findings = combine(sent, options.aggregator, options.tolerance, self._suspicion).findings
            self._suspicion |= {bank: finding.suspicion for bank, finding in findings.items()}
        return forged

    def _read(self, work: PaidWork, sums: Mapping[str, Sums]) -> dict[str, Reading]:
        return {bank: work.read(released, self._counts[bank], self._terms) for bank, released in sums.items()}

    def _as_sums(self, work: PaidWork, name: str, row: Floats, counts: ReleasedCounts) -> Sums:
        """What a bank must release for the coordinator to read `row`."""
        if isinstance(work, Measure):
            share = 1.0 if counts.is_one_unit else PART_SHARES[work.requests[name].part]
            return {name: row * counts.size * share}
        if name == "update" and work.sparse:
            kept, places, _ = work.sparse.split(row * counts.size)
            return {"update": kept, "places": places}
        return {name: row * counts.size}
