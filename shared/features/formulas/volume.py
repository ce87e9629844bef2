"""How much an account does. Ratios of money add one unit of currency to both sides, so that they always exist."""

from shared.arrays import Floats, Integers
from shared.features.spans import MILLIONTHS, Span, ratio
from shared.features.statements import Statements


def count(statements: Statements) -> Integers:
    return statements.windows.count


def mean_amount(statements: Statements) -> Floats:
    return _mean_amount(statements.windows)


def change(statements: Statements) -> Floats:
    """Of turnover a day."""
    days, earlier_days = statements.days, statements.recipe.history - statements.days
    recent = statements.windows.turnover + days * MILLIONTHS
    earlier = statements.before_windows.turnover + earlier_days * MILLIONTHS
    return ratio(recent * earlier_days, earlier * days)


def transaction_amount(statements: Statements) -> Floats:
    return statements.asked.amount


def amount_to_usual(statements: Statements) -> Floats:
    return (statements.asked.amount + 1) / (_mean_amount(statements.past) + 1)


def _mean_amount(span: Span) -> Floats:
    return ratio(span.turnover, span.count * MILLIONTHS)
