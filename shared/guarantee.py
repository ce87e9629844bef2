"""What a run promises and what it spent, in the form that every report shows."""

from pydantic import Field

from shared.accounting import epsilon_of
from shared.mechanism import PrivacyUnit
from shared.message import Message
from shared.protocol.terms import Terms


class Guarantee(Message):
    """Each ε is null with privacy off."""

    unit: PrivacyUnit
    delta: float
    epsilon_cap: float | None = Field(description="The guarantee at one bank, fixed before the run")
    epsilon: float | None = Field(description="Spent so far")
    epsilon_if_peers_collude: float | None = Field(description="Spent, if no other bank added its share of the noise")
    banks_per_customer: int = Field(description="The run's own setting, or 2")
    epsilon_across_banks: float | None = Field(description="Spent on a customer of that many banks")
    caveats: tuple[str, ...]

    @classmethod
    def of(cls, terms: Terms, mu2: float, mu2_alone: float) -> Guarantee:
        options = terms.options
        banks = max(options.banks_per_customer, 2)

        def epsilon(total: float) -> float | None:
            return epsilon_of(total, options.delta) if options.privacy else None

        return cls(
            unit=options.privacy_unit,
            delta=options.delta,
            epsilon_cap=epsilon(terms.cap),
            epsilon=epsilon(mu2),
            epsilon_if_peers_collude=epsilon(mu2_alone),
            banks_per_customer=banks,
            epsilon_across_banks=epsilon(mu2 * banks * (banks if options.secure_aggregation else 1)),
            caveats=_caveats(terms),
        )


def _caveats(terms: Terms) -> tuple[str, ...]:
    options = terms.options
    if not options.privacy:
        return ("Privacy is off: releases were neither clipped nor noised, and may reveal records.",)
    caveats = []
    if options.privacy_unit == "row":
        caveats.append("The unit is the row: a customer with several rows has a weaker guarantee.")
    if options.privacy_unit != "institution":
        caveats.append("A transfer between two customers of one bank is in two units.")
    if options.secure_aggregation:
        caveats.append("Noise is shared: ε assumes that no more banks collude than each bank's policy allows for.")
    return tuple(caveats)
