"""What every kind of paid work can say about itself, so that neither side needs to know the kinds apart."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from shared.accounting import Cost
from shared.arrays import Floats
from shared.mechanism import FINENESS
from shared.message import Message
from shared.protocol.terms import Terms
from shared.queries.counts import ReleasedCounts
from shared.schema import Column

MAX_RELEASE_LENGTH = 500_000

Mu2 = Annotated[float, Field(ge=1e-14, le=1e4, description="The amount of μ² to spend")]


@dataclass(frozen=True)
class Estimate:
    """A released vector, per unit of released size, and the standard deviation of its noise in each coordinate."""

    mean: Floats
    noise: float


@dataclass(frozen=True)
class Reading:
    """One bank's release (or one masked group's, or the aggregate of all), ready to compare with others."""

    size: float  # the released number of units behind it: the weight that it claims
    sums: Mapping[str, Estimate]

    def __getitem__(self, name: str) -> Estimate:
        return self.sums[name]


class Work(Message):
    @abstractmethod
    def cost(self, terms: Terms) -> Cost:
        """What the ledger charges. The gate refuses to spend more."""

    @abstractmethod
    def reads(self) -> list[tuple[Column, ...]]:
        """The columns that each of its parts expects. A bank declines unless all are the run's own."""

    @abstractmethod
    def lengths(self) -> dict[str, int]:
        """The name and length of each vector in the release."""

    @abstractmethod
    def read(self, sums: Mapping[str, Floats], counts: ReleasedCounts, terms: Terms) -> Reading:
        """Make sense of a release that has the right names and lengths, from a bank that released `counts`."""

    def grid(self, name: str, terms: Terms) -> float:
        """Every bank's vector of that name is a whole multiple of this, so that masked ones add up exactly."""
        return FINENESS

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """The same work at `factor` times the μ²."""

    def fault(self, sums: Mapping[str, Floats]) -> str | None:
        """Why a finite release of the right shape still cannot be read, if it cannot."""
        return None
