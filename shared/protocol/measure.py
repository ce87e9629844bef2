"""*Measure* work: a few named queries, each answered with one gated sum."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.accounting import PART_SHARES, Cost, Part
from shared.arrays import Floats
from shared.mechanism import Mechanism
from shared.message import Message
from shared.protocol.terms import Terms
from shared.protocol.work import MAX_RELEASE_LENGTH, Estimate, Mu2, Reading, Work
from shared.queries.counts import ReleasedCounts
from shared.queries.registry import AnyQuery
from shared.schema import Column

SumName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class Request(Message):
    query: AnyQuery
    part: Part
    mu2: Mu2

    def mechanism(self, terms: Terms, sharers: int = 1) -> Mechanism:
        return terms.mechanism(self.query.bound, self.query.length, self.mu2, sharers)


class Measure(Work):
    kind: Literal["measure"] = "measure"
    requests: dict[SumName, Request] = Field(min_length=1, max_length=64)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (length := sum(self.lengths().values())) > MAX_RELEASE_LENGTH:
            raise ValueError(f"the task asks for {length} numbers; the limit is {MAX_RELEASE_LENGTH}")
        return self

    @property
    def counts_name(self) -> str | None:
        """The request that counts all units, if there is one. Its answer is the bank's released size."""
        found = (name for name, asked in self.requests.items() if asked.query.kind == "counts" and asked.part == "all")
        return next(found, None)

    @property
    def is_counts_only(self) -> bool:
        """Such a task is never masked: each bank's size is used outside the sum, so it gets the full noise."""
        return self.counts_name is not None and len(self.requests) == 1

    def scaled(self, factor: float) -> Self:
        cheaper = {name: asked.model_copy(update={"mu2": asked.mu2 * factor}) for name, asked in self.requests.items()}
        return self.model_copy(update={"requests": cheaper})

    def grid(self, name: str, terms: Terms) -> float:
        return self.requests[name].mechanism(terms).grid

    def counts_in(self, sums: Mapping[str, Floats], terms: Terms) -> ReleasedCounts | None:
        if (name := self.counts_name) is None:
            return None
        clean, fraud = map(float, sums[name])
        return ReleasedCounts(
            clean, fraud, self.requests[name].mechanism(terms).sigma, terms.options.protects_institution
        )

    def cost(self, terms: Terms) -> Cost:
        return sum((terms.cost(asked.part, asked.mu2) for asked in self.requests.values()), Cost())

    def reads(self) -> list[tuple[Column, ...]]:
        return [columns for asked in self.requests.values() if (columns := asked.query.reads())]

    def lengths(self) -> dict[str, int]:
        return {name: asked.query.length for name, asked in self.requests.items()}

    def read(self, sums: Mapping[str, Floats], counts: ReleasedCounts, terms: Terms) -> Reading:
        estimates = {}
        for name, asked in self.requests.items():
            units = counts.size if counts.is_one_unit else counts.size * PART_SHARES[asked.part]
            estimates[name] = Estimate(sums[name] / units, asked.mechanism(terms).sigma / units)
        return Reading(counts.size, estimates)
