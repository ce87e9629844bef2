"""Budgets and offers in words, for the bank's operator."""

from participant.privacy.budget import Budget
from shared.guarantee import Guarantee
from shared.protocol.terms import Terms


def describe_budget(budget: Budget) -> str:
    ends = f"about {budget.runs_out_at:%Y-%m-%d}, at the pace so far" if budget.runs_out_at else "no pace to go by yet"
    lines = [
        f"Population  {budget.population} (each {budget.unit}, δ = {budget.delta:g})",
        f"Spent       ε = {budget.epsilon_spent:.3f} of {budget.epsilon_cap:g}",
        f"Left        {budget.runs_left} runs at the policy's cap, or one of ε = {budget.epsilon_left:.3f}",
        f"Runs out    {ends}",
    ]
    for run in budget.runs:
        spent = "privacy off" if run.privacy.epsilon is None else f"ε = {run.privacy.epsilon:.3f}"
        lines.append(f"  {run.run}  {run.joined_at:%Y-%m-%d}  {spent}  {run.state}")
    return "\n".join([*lines, *budget.caveats])


def describe_offer(terms: Terms) -> str:
    options, promise = terms.options, Guarantee.of(terms, 0.0, 0.0)
    cost = "PRIVACY OFF"
    if promise.epsilon_cap is not None:
        cost = f"ε ≤ {promise.epsilon_cap:.3g} at δ = {promise.delta:g} for each {promise.unit}"
    lines = [
        f"Run {terms.run}: {options.model}" + (", with secure aggregation" if options.secure_aggregation else ""),
        f"  cost     {cost}",
        f"  banks    {', '.join(terms.banks)}",
        f"  label    {terms.agreed_schema.label}",
        f"  columns  {', '.join(terms.agreed_schema.names)}",
    ]
    return "\n".join([*lines, *(f"  {caveat}" for caveat in promise.caveats)])
