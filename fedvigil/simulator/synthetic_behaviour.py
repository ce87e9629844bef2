"""How invented customers move money, honestly and otherwise.

Every laundering pattern has an honest double: shops bank cash, families pass money on, house buyers move a fortune
in a day. So no single feature separates the two, and a bank learns little about a pattern that it rarely sees.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from shared.arrays import Flags, Floats, Integers

DAYS = 60
THRESHOLD = 10_000.0
CASH = -1


@dataclass(frozen=True)
class Habit:
    """One kind of transaction that an account keeps making."""

    count: float  # mean number over the span
    amount: float  # median
    spread: float = 0.6  # of the logarithm
    inflow: bool = False
    partners: int = 0  # how many counterparties it draws from; none for cash
    night: float = 0.04
    round: float = 0.03
    last_days: int = DAYS
    under_threshold: float = 0.0  # share of amounts held just under the reporting threshold
    passed_on: float = 0.0  # share of inflows that leave again within hours


SEGMENTS = {
    "employee": (
        Habit(1.8, 2600, 0.1, inflow=True, partners=1, night=0.0, passed_on=0.15),
        Habit(5, 70, 1.1, partners=12, night=0.07),
        Habit(0.8, 160, round=0.8, night=0.12),
    ),
    "student": (
        Habit(2, 260, 0.8, inflow=True, partners=4, night=0.15, round=0.4, passed_on=0.2),
        Habit(5, 24, 1.0, partners=14, night=0.28),
    ),
    "retiree": (
        Habit(1.8, 1500, 0.05, inflow=True, partners=1, night=0.0),
        Habit(3, 110, 0.9, partners=5, night=0.01, round=0.2),
    ),
    "business": (
        Habit(6, 900, 1.0, inflow=True, partners=25, passed_on=0.12),
        Habit(1.5, 3200, 0.7, inflow=True, round=0.3, under_threshold=0.06),
        Habit(5, 1500, 1.0, partners=9, round=0.15),
    ),
}

# Each with the share of all customers to whom it happens.
HONEST_EVENTS = (
    (0.010, Habit(1.2, 45_000, 0.5, inflow=True, partners=2, round=0.6, last_days=35, passed_on=0.7)),  # a house
    (0.010, Habit(7, 120, 0.6, inflow=True, partners=30, round=0.4, last_days=25, passed_on=0.2)),  # a collection
    (0.015, Habit(6, 90, 0.9, partners=25, night=0.55, round=0.2, last_days=20)),  # a journey
    (0.008, Habit(1.5, 7500, 0.3, inflow=True, round=0.6, last_days=40, under_threshold=0.25)),  # a car sold for cash
)

PATTERNS = {
    "structuring": (
        Habit(5, 5500, 0.4, inflow=True, round=0.4, last_days=30, under_threshold=0.7),
        Habit(1.5, 17_000, 0.4, partners=2, round=0.5, last_days=25),
    ),
    "mule": (Habit(8, 850, 0.6, inflow=True, partners=40, night=0.2, last_days=18, passed_on=0.85),),
    "layering": (Habit(5, 6000, 0.7, inflow=True, partners=2, round=0.85, last_days=40, passed_on=0.8),),
    "scattering": (
        Habit(1.5, 14_000, 0.5, inflow=True, partners=1, last_days=28),
        Habit(11, 1300, 0.4, partners=60, round=0.5, last_days=25),
    ),
    "night_cash": (
        Habit(3, 2200, 0.5, inflow=True, partners=3, night=0.5, last_days=30),
        Habit(9, 600, 0.4, night=0.75, round=0.9, last_days=30),
    ),
}


def act(habit: Habit, accounts: Integers, means: Floats, pace: Floats, rng: np.random.Generator) -> pl.DataFrame:
    """These accounts' transactions, timed in seconds. Amounts scale with `means`, and their number with `pace`."""
    zeal = pace[accounts] * rng.gamma(6.0, 1 / 6, len(accounts))
    account = np.repeat(accounts, rng.poisson(habit.count * zeal))
    size = len(account)

    def chance(share: float) -> Flags:
        return rng.random(size) < share

    hour = np.where(chance(habit.night), rng.uniform(22, 30, size) % 24, rng.triangular(6, 13, 22, size))
    second = (rng.integers(DAYS - habit.last_days, DAYS, size) * 24 + hour) * 3600
    amount = habit.amount * means[account] * rng.lognormal(0, habit.spread, size)
    amount = np.where(chance(habit.under_threshold), THRESHOLD * rng.uniform(0.88, 0.994, size), amount)
    amount = np.where(chance(habit.round), np.maximum(amount.round(-2), 100), amount.round(2))
    circle = rng.integers(10**8, 9 * 10**8, len(means))[account]
    partner = circle + rng.integers(0, habit.partners, size) if habit.partners else np.full(size, CASH)
    made = pl.DataFrame({"second": second, "account": account, "counterparty": partner, "amount": amount})
    onward = made.with_columns(
        second=second + rng.exponential(9 * 3600, size),
        counterparty=circle - rng.integers(1, 3, size),
        amount=np.where(chance(0.5), amount, (amount * rng.uniform(0.85, 0.99, size)).round(2)),
    ).filter(chance(habit.passed_on))
    return pl.concat([made.with_columns(inflow=habit.inflow), onward.with_columns(inflow=False)])
