"""What a learner is: a generator that yields the next step and is sent that round's aggregate.

It must be a pure function of its context and those aggregates: no clock, no I/O, and no randomness but
`context.random`. Its stored state is then simply the accepted releases, from which a restarted coordinator, another
replica or an auditor rebuilds it. Stages are generators too, and join with `yield from`.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shared.accounting import Part
from shared.evaluation import Evaluation
from shared.models.registry import AnyModel
from shared.options.run import RunOptions
from shared.protocol.measure import Measure, Request
from shared.protocol.task import PaidWork
from shared.protocol.terms import Terms
from shared.protocol.work import Reading
from shared.queries.registry import AnyQuery
from shared.schema import Column

# An institution's training and holdout releases add up, so the two parts divide one budget.
INSTITUTION_SHARES: dict[Part, float] = {"training": 0.85, "holdout": 0.15, "all": 1.0}


@dataclass(frozen=True)
class Step:
    stage: str
    work: PaidWork
    banks: tuple[str, ...] | None = None  # by default, all that are in the run


@dataclass(frozen=True)
class Aggregate(Reading):
    """The robust, size-weighted mean of a round's readings. `size` is their total weight, after capping."""

    readings: Mapping[str, Reading]  # by bank or masked group; untrusted, so for reports and never for the model


@dataclass(frozen=True)
class Candidate:
    model: AnyModel
    evaluation: Evaluation | None


@dataclass
class Outbox:
    """What a learner has to tell since its last step. The engine stores it with the round."""

    candidate: Candidate | None = None
    evaluations: list[Evaluation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Context:
    terms: Terms
    banks: tuple[str, ...]  # those that accepted the offer
    sharers: float = 1.0  # each bank adds σ/√sharers; above 1 only under secure aggregation, after the counts
    outbox: Outbox = field(default_factory=Outbox)

    @property
    def options(self) -> RunOptions:
        return self.terms.options

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.terms.agreed_schema.columns

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def mu2(self, part: Part, share: float) -> float:
        """A share of a part's budget. A bank's shares may add up to 1 on training and to 1 on holdout units."""
        divided = INSTITUTION_SHARES[part] if self.options.privacy_unit == "institution" else 1.0
        # A hair under, so that shares which add up to 1 do not pass the cap by a rounding error.
        return self.terms.cap * share * divided * (1 - 1e-9)

    def request(self, query: AnyQuery, part: Part, share: float) -> Request:
        return Request(query=query, part=part, mu2=self.mu2(part, share))

    def propose(self, model: AnyModel, evaluation: Evaluation | None = None) -> None:
        """Make a version of this round. The last one proposed is published when the learner returns."""
        self.outbox.candidate = Candidate(model, evaluation)

    def report(self, evaluation: Evaluation) -> None:
        self.outbox.evaluations.append(evaluation)

    def note(self, text: str) -> None:
        """Tell the operator something, through the audit log. Members see notes, so they hold no bank's own figures."""
        self.outbox.notes.append(text)


type Stage[T] = Generator[Step, Aggregate, T]
Learner = Callable[[Context], Stage[None]]


def measure(stage: str, **requests: Request) -> Step:
    return Step(stage, Measure(requests=requests))
