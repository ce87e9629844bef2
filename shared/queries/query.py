"""A query is a sum, over privacy units, of a vector of bounded norm."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field

from shared.message import Message
from shared.schema import Column

Clip = Annotated[float, Field(ge=1e-6, le=1e6)]


class Query(Message):
    """Validation must be so complete that no records can make a valid query fail: a failure would be a leak."""

    @property
    @abstractmethod
    def length(self) -> int:
        """How many numbers the sum has."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """The L2 norm to which the gate clips each unit. The noise follows from this same number."""

    def reads(self) -> tuple[Column, ...]:
        """The columns that it expects in a bank's matrix; none if it looks only at labels."""
        return ()
