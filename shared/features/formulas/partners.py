"""Whom an account deals with."""

from shared.arrays import Flags, Floats, Integers
from shared.features.spans import ratio
from shared.features.statements import Statements


def counterparties(statements: Statements) -> Integers:
    return statements.pairs.named - statements.pairs.repeats


def concentration(statements: Statements) -> Floats:
    """The sum of the counterparties' squared shares."""
    pairs = statements.pairs
    return ratio(pairs.named + 2 * pairs.alike, pairs.named * pairs.named)


def is_new_counterparty(statements: Statements) -> Flags:
    return statements.pairs.firsts()[statements.asked_rows]
