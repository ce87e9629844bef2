"""The bank's own terms. No task can change them."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, field_validator, model_validator

from shared.accounting import mu2_for
from shared.errors import Declined, SettingsError
from shared.mechanism import PrivacyUnit
from shared.message import Message, Name
from shared.options.compatibility import check_terms
from shared.protocol.terms import Terms
from shared.schema import Schema, Text, fold
from shared.signing import Hex32


class Policy(Message):
    population: Name = Field(description="Whose records these are. A new file of the same customers is no new budget.")
    unit_column: Text | None = Field(None, description="Names the customer. Without it, the unit is the row.")
    protect_institution: bool = Field(False, description="Make the bank's whole data set the unit.")
    delta: float = Field(1e-6, ge=1e-12, le=1e-3)
    run_epsilon: float = Field(1.0, ge=0.01, le=1000, description="The most that one run may cost.")
    lifetime_epsilon: float = Field(4.0, ge=0.01, le=100_000, description="The most that all runs together may cost.")
    columns: tuple[Text, ...] | None = Field(None, description="The features on offer; by default all of the schema's.")
    require_approval: bool = Field(False, description="Each run waits for this bank's operator.")
    allow_no_privacy: bool = Field(False, description="Take part in runs that neither clip nor add noise.")

    peers: dict[Name, Hex32] = Field({}, description="The public keys of the banks that it will mask with.")
    allow_shared_noise: bool = Field(False, description="Inside a secure sum, add only a share of the noise.")
    colluders: int = Field(1, ge=0, description="How many peers may side with the coordinator.")

    @field_validator("population")
    @classmethod
    def _fold_population(cls, name: str) -> str:
        if not (folded := fold(name)):
            raise ValueError("the population needs a name")
        return folded  # retyping it in other letter case must not start a new budget

    @model_validator(mode="after")
    def _check_peers(self) -> Self:
        if len(set(self.peers.values())) < len(self.peers):
            raise ValueError("two peers have the same key, so one bank would be counted twice")
        return self

    @property
    def unit(self) -> PrivacyUnit:
        return "institution" if self.protect_institution else "customer" if self.unit_column else "row"

    @property
    def lifetime_cap(self) -> float:
        return mu2_for(self.lifetime_epsilon, self.delta)

    def withholds(self, schema: Schema) -> list[str]:
        offered = set(map(fold, schema.names if self.columns is None else self.columns))
        offered.discard(fold(self.unit_column or ""))
        return [name for name in schema.names if fold(name) not in offered]

    def check(self, terms: Terms) -> None:
        try:
            check_terms(terms)
        except SettingsError as error:
            raise Declined(str(error)) from None
        if objections := list(self._objections(terms)):
            raise Declined("; ".join(objections))

    def _objections(self, terms: Terms) -> Iterator[str]:
        options = terms.options
        if not options.privacy:
            if not self.allow_no_privacy:
                yield "the run has privacy off, which this bank's policy does not allow"
            return
        if options.privacy_unit != self.unit:
            yield f"the run's privacy_unit is {options.privacy_unit}, and this bank's policy protects the {self.unit}"
        if options.delta != self.delta:
            yield f"the run's δ is {options.delta:g}, and this bank's policy fixes it at {self.delta:g}"
        if terms.cap > mu2_for(self.run_epsilon, self.delta):
            yield f"the run asks for ε = {options.epsilon:g}, and this bank's policy allows {self.run_epsilon:g} a run"
