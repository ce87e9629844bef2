"""A run's learning, as a pure function of its terms and its accepted releases.

The engine, a restarted or second coordinator and an auditor all feed the same releases through this class.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from coordinator.aggregation.combine import Finding, combine
from coordinator.aggregation.suspicion import Suspicion
from coordinator.learners.learner import Aggregate, Context, Outbox, Stage, Step
from coordinator.learners.registry import LEARNERS
from coordinator.runs.readings import read, senders
from shared.accounting import Cost
from shared.errors import RunFailed
from shared.protocol.measure import Measure
from shared.protocol.task import Offer, Release, Task
from shared.protocol.terms import Terms
from shared.queries.counts import ReleasedCounts

MAX_ABANDONED = 3  # so that flaky members cannot drain the others' budgets
RETRY_RESERVE = 0.03  # of the budget under secure aggregation, so that even the last round can be tried again


@dataclass(frozen=True)
class Outcome:
    step: Step | None  # what to ask next; None once the learner has finished
    outbox: Outbox = field(default_factory=Outbox)
    findings: Mapping[str, Finding] = field(default_factory=dict)  # by bank
    tolerance: int | None = None


class Course:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.next_round = 0
        self.outcome = Outcome(step=None)
        self.counts: dict[str, ReleasedCounts] = {}
        self._context = Context(terms, terms.banks)
        self._learner: Stage[None] = LEARNERS[terms.options.model](self._context)
        self._suspicion: dict[str, Suspicion] = {}
        self._wanted: Step | None = None  # as the learner asked it
        self._planned = self._paid = Cost()
        self._abandoned = 0

    def absorb(self, task: Task, releases: Mapping[str, Release]) -> Outcome:
        if isinstance(task.work, Offer):
            self._context.banks = tuple(releases)
            return self._advance(None, {}, None)
        assert self._wanted
        if (task.stage, task.work.lengths()) != (self._wanted.stage, self._wanted.work.lengths()):
            raise RunFailed(f"round {task.round} was planned by a version of fedvigil that learns differently")
        self._planned += self._wanted.work.cost(self.terms)
        self._paid += task.work.cost(self.terms)
        if not self.counts:
            self._learn_sizes(task, releases)

        members = senders(task, releases, self.terms)
        readings = {
            voice: read(task, [releases[bank] for bank in banks], self.counts, self.terms)
            for voice, banks in members.items()
        }
        options = self.terms.options
        tolerance = options.tolerance
        if task.rosters and tolerance is None:
            tolerance = (len(readings) - 1) // 2
        combined = combine(readings, options.aggregator, tolerance, self._suspicion)
        self._suspicion |= {voice: finding.suspicion for voice, finding in combined.findings.items()}

        if task.rosters:
            self._context.sharers = min(release.sharers for release in releases.values())
        elif self._wanted.banks is None:
            self._context.banks = tuple(releases)
        findings = {
            bank: replace(combined.findings[voice], weight=combined.findings[voice].weight / len(banks))
            for voice, banks in members.items()
            for bank in banks
        }
        aggregate = Aggregate(combined.reading.size, combined.reading.sums, readings)
        return self._advance(aggregate, findings, combined.tolerance)

    def abandon(self, task: Task, was_paid: bool) -> Outcome:
        """A masked attempt broke off. Ask again, spreading what it cost over the rest of the run."""
        assert not isinstance(task.work, Offer)
        self._abandoned += 1
        if self._abandoned > MAX_ABANDONED:
            raise RunFailed(f"more than {MAX_ABANDONED} masked rounds were abandoned after a dropout")
        if was_paid:
            self._paid += task.work.cost(self.terms)
        return self._conclude(Outcome(self._affordable()))

    def _learn_sizes(self, task: Task, releases: Mapping[str, Release]) -> None:
        assert isinstance(task.work, Measure), "a learner's first step asks for the counts"
        for bank, release in releases.items():
            counts = task.work.counts_in(release.sums, self.terms)
            assert counts, "a learner's first step asks for the counts"
            self.counts[bank] = counts
        if self.terms.groups:
            # A forecast for the learner's plan, until the first masked round shows the true figure.
            self._context.sharers = min(map(len, self.terms.groups)) - 1

    def _advance(self, aggregate: Aggregate | None, findings: Mapping[str, Finding], tolerance: int | None) -> Outcome:
        outbox = self._context.outbox = Outbox()
        try:
            self._wanted = next(self._learner) if aggregate is None else self._learner.send(aggregate)
        except StopIteration:
            self._wanted = None
        return self._conclude(Outcome(self._affordable(), outbox, findings, tolerance))

    def _conclude(self, outcome: Outcome) -> Outcome:
        self.next_round += 1
        self.outcome = outcome
        return outcome

    def _affordable(self) -> Step | None:
        """The learner's step, at the share of its price that abandoned attempts have left."""
        step, cap = self._wanted, self.terms.cap
        if not (step and self.terms.groups and self.terms.options.privacy):
            return step
        cost, factor = step.work.cost(self.terms), 1.0
        for part in ("training", "holdout"):
            if getattr(cost, part):
                left = (cap - getattr(self._paid, part)) / (cap - getattr(self._planned, part))
                factor = min(factor, left * (1 - RETRY_RESERVE))
        return replace(step, work=step.work.scaled(factor))
