"""What a bank agrees to when it joins a run. Nothing in it changes afterwards."""

from typing import Annotated

from pydantic import Field

from shared.accounting import Cost, Part, mu2_for
from shared.mechanism import EXACT, Mechanism, calibrate
from shared.message import Message, Name
from shared.options.run import MAX_BANKS, RunOptions
from shared.schema import Schema

RunId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Terms(Message):
    run: RunId
    agreed_schema: Schema
    options: RunOptions
    banks: tuple[Name, ...] = Field(min_length=1, max_length=MAX_BANKS)
    groups: tuple[tuple[Name, ...], ...] = Field((), max_length=MAX_BANKS, description="Who masks with whom")

    @property
    def customer_factor(self) -> int:
        """How many times one bank's μ² falls on a customer of several: m apart, m² inside one shared-noise sum."""
        banks = self.options.banks_per_customer
        return banks * banks if self.options.secure_aggregation else banks

    @property
    def cap(self) -> float:
        """The most μ² that the run may cost at one bank. With privacy off it is only a scale for the shares."""
        return mu2_for(self.options.epsilon, self.options.delta) / self.customer_factor

    def cost(self, part: Part, mu2: float) -> Cost:
        if not self.options.privacy:
            return Cost()
        # An institution's training and holdout rows are one unit, so all its releases add up.
        return Cost.on("all" if self.options.privacy_unit == "institution" else part, mu2)

    def mechanism(self, bound: float, length: int, mu2: float, sharers: int = 1) -> Mechanism:
        return calibrate(bound, length, mu2, self.options.privacy_unit, sharers) if self.options.privacy else EXACT

    def group_of(self, bank: str) -> tuple[str, ...]:
        return next((group for group in self.groups if bank in group), ())
