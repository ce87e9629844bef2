"""The recipe's features, for any moments on any accounts.

Entries are sorted by account and time, so a window is a range of rows, found by binary search, and a total over it
is the difference of two running totals. These are integers, hence exact: no account's amounts can reach another's
features, even through rounding. A window ends just before its moment.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from participant.features.accounts import NOBODY
from participant.features.spool import Records
from participant.features.statements import UNASKED
from participant.tables.times import from_microseconds
from shared.arrays import Flags, Floats, Integers
from shared.recipe import Recipe

HOUR = 3_600_000_000  # microseconds
DAY = 24 * HOUR
MILLIONTHS = 1_000_000
_CARRY = 2.0**34  # money is added up in two parts, as its total may not fit in one integer

# An owner and a time in one number: numpy orders complex numbers by their real part first.
# The time is exact to the microsecond until the year 2255.
Keys = NDArray[np.complex128]


def answer_type(recipe: Recipe) -> np.dtype[np.void]:
    return np.dtype([("ask", "i8"), ("features", "f8", len(recipe.features))])


def compute(recipe: Recipe, zone: str, entries: Records) -> Records:
    """An answer for each entry that asks, with NaN for a blank. `entries` are whole statements, in any order."""
    # At one moment, money comes in before it goes out.
    by_time = (entries["time"] * 2 + ~entries["inflow"]).argsort()
    entries = entries.take(by_time[_stable_order(entries["account"][by_time])])
    asked = np.flatnonzero(entries["ask"] != UNASKED)
    answers = np.empty(len(asked), answer_type(recipe))
    if len(asked):
        features = _features(entries, asked, recipe, zone)
        answers["ask"] = entries["ask"][asked]
        answers["features"] = np.array([features[name] for name in recipe.features]).T
    return answers


def _features(entries: Records, asked: Integers, recipe: Recipe, zone: str) -> dict[str, Any]:
    time, amount, inflow = (entries[name].copy() for name in ("time", "amount", "inflow"))
    keys, real = _keys(entries["account"], time), ~np.isnan(amount)
    money = np.rint(np.where(real, amount, 0) * MILLIONTHS)
    moments = keys[asked]
    past, end = _rows_since(keys, moments, recipe.history), _rows_since(keys, moments, 0)
    # Earlier entries lie in no window, and count only towards an account's own past.
    recent = real & (time >= time[asked].min() - recipe.windows[-1] * DAY)
    named = entries["counterparty"] != NOBODY
    pairs = _Pairs.of(entries, named if recipe.per == "transaction" else named & recent)

    flags = _flags(time, amount, money, recent, recipe, zone)
    counts = {name: _Counter(flag, end) for name, flag in (flags | {"real": real, "named": named}).items()}
    last_inflow = np.maximum.accumulate(np.arange(len(keys)) * inflow)
    waited = keys - keys[last_inflow]
    passed = ~inflow & inflow[last_inflow] & (waited.real == 0) & (waited.imag <= recipe.pass_through_hours * HOUR)
    parts = _in_two_parts(money)
    sums = {"all": parts, "in": parts * inflow, "passed": parts * passed}
    totals = {name: _Counter(values, end) for name, values in sums.items()}
    whole_past = totals["all"].since(past)

    features: dict[str, Any] = {}
    for days in recipe.windows:
        start, past_days = _rows_since(keys, moments, days), recipe.history - days
        count, with_name = counts["real"].since(start), counts["named"].since(start)
        both_ways, coming = totals["all"].since(start), totals["in"].since(start)
        turnover, money_out, earlier = _whole(both_ways), _whole(both_ways - coming), _whole(whole_past - both_ways)
        repeats, pair_count = pairs.within(days, start, end)
        # Ratios of money add one unit of currency (a day, for `change`) to both sides, so that they always exist.
        window = {
            "count": count,
            "mean_amount": _share(turnover, count * MILLIONTHS),
            "counterparties": with_name - repeats,
            "inflow_outflow_ratio": (_whole(coming) + MILLIONTHS) / (money_out + MILLIONTHS),
            "concentration": _share(with_name + 2 * pair_count, with_name * with_name),
            "pass_through": _share(_whole(totals["passed"].since(start)), money_out),
            "change": (turnover + days * MILLIONTHS) * past_days / ((earlier + past_days * MILLIONTHS) * days),
        } | {f"{name}_share": _share(counts[name].since(start), count) for name in flags}
        features |= {f"{name}_{days}d": values for name, values in window.items()}

    if recipe.per == "transaction":
        usual = _share(_whole(whole_past), counts["real"].since(past) * MILLIONTHS)
        marks = flags | {"inflow": inflow, "new_counterparty": pairs.firsts()}
        features |= {f"is_{name}": flag[asked] for name, flag in marks.items()} | {
            "transaction_amount": amount[asked],
            "hours_since_previous": np.where(end > past, (time[asked] - time[end - 1]) / HOUR, np.nan),
            "amount_to_usual": (amount[asked] + 1) / (usual + 1),
        }
    return features


def _flags(time: Integers, amount: Floats, money: Floats, recent: Flags, recipe: Recipe, zone: str) -> dict[str, Flags]:
    rows, (dusk, dawn) = np.flatnonzero(recent), recipe.night
    hour, amount, money = from_microseconds(time[rows], zone).dt.hour().to_numpy(), amount[rows], money[rows]
    step = float(round(recipe.round_to * MILLIONTHS))
    found = {
        "night": (hour >= dusk) | (hour < dawn) if dusk > dawn else (hour >= dusk) & (hour < dawn),
        "round": (money > 0) & (np.rint(money / step) * step == money),
        "near_threshold": (amount >= recipe.threshold * (1 - recipe.near)) & (amount < recipe.threshold),
    }
    return {name: _spread(flag, rows, len(time)) for name, flag in found.items()}


class _Counter:
    """Running totals along the last axis. Should they wrap around, their differences are still right."""

    def __init__(self, values: NDArray[Any], end: Integers) -> None:
        self._before = _before(values)
        self._at_end = self._before.take(end, axis=-1)

    def since(self, start: Integers) -> Integers:
        return self._at_end - self._before.take(start, axis=-1)


@dataclass(frozen=True)
class _Pairs:
    """Entries in order of counterparty, account and time."""

    rows: Integers  # each one's place among all entries
    keys: Keys
    size: int  # of all entries

    @classmethod
    def of(cls, entries: Records, chosen: Flags) -> "_Pairs":
        rows = np.flatnonzero(chosen)
        _, others = np.unique(entries["counterparty"][rows], return_inverse=True)
        order = _stable_order(others)
        rows, others = rows[order], others[order]
        changes = np.diff(others, prepend=0) | np.diff(entries["account"][rows], prepend=0)
        return cls(rows, _keys(np.cumsum(changes != 0), entries["time"][rows]), len(entries))

    def within(self, days: int, start: Integers, end: Integers) -> tuple[Integers, Integers]:
        """In each window: how many entries repeat a counterparty, and how many pairs of entries share one.

        Of the pairs that a window could hold, it holds those that closed before its end, less those that opened before
        its start. Counting only neighbouring pairs gives the entries that are repeats.
        """
        steps, places = np.diff(self.keys), np.arange(len(self.keys))
        later = np.flatnonzero((steps.real == 0) & (steps.imag <= days * DAY)) + 1
        reach = places.copy()
        reach[later] = _rows_since(self.keys, self.keys[later], days)
        closing, opening = places - reach, np.cumsum(np.bincount(reach, minlength=len(places))) - places - 1
        closed, opened = (_spread(count, self.rows, self.size) for count in (closing, opening))
        return _before(closed > 0)[end] - _before(opened > 0)[start], _before(closed)[end] - _before(opened)[start]

    def firsts(self) -> Flags:
        """Which entries have none with their counterparty at an earlier time."""
        opens = np.diff(self.keys.real, prepend=-1) != 0
        first = np.maximum.accumulate(np.arange(len(opens)) * opens)
        return _spread(self.keys == self.keys[first], self.rows, self.size)


def _keys(owners: NDArray[Any], time: Integers) -> Keys:
    keys = np.empty(len(time), np.complex128)
    keys.real, keys.imag = owners, time
    return keys


def _rows_since(keys: Keys, moments: Keys, days: int) -> Integers:
    """For each moment, its owner's first row that is no more than so many days before it."""
    return keys.searchsorted(moments - 1j * days * DAY)


def _stable_order(codes: NDArray[Any]) -> Integers:
    # Sorting plain numbers is several times quicker than `argsort`.
    return np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes))) & 0xFFFFFFFF


def _spread(values: NDArray[Any], rows: Integers, size: int) -> NDArray[Any]:
    spread = np.zeros(size, values.dtype)
    spread[rows] = values
    return spread


def _before(values: NDArray[Any]) -> Integers:
    return np.cumulative_sum(values, axis=-1, dtype=np.int64, include_initial=True)


def _in_two_parts(money: Floats) -> Integers:
    high = np.floor(money / _CARRY)
    return np.array([high, money - high * _CARRY], dtype=np.int64)


def _whole(parts: Integers) -> Floats:
    return np.asarray(parts[0] * _CARRY + parts[1])


def _share(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    """A part of nothing is nothing too, so this gives NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray(part / whole)
