"""The recipe's features, for any moments on any accounts.

Entries are sorted by account and time, so a window is a range of rows, found by binary search, and a total over it
is the difference of two running totals. These are integers, hence exact: no account's amounts can reach another's
features, even through rounding. A window ends just before its moment.
"""

import polars as pl

from shared.recipe import Recipe

HOUR = 3_600_000_000  # microseconds
DAY = 24 * HOUR
MILLIONTHS = 1_000_000

_KEY, _PAIR_KEY, _MONEY, _INFLOW = pl.col("key"), pl.col("pair_key"), pl.col("money"), pl.col("inflow")
_ASKED = pl.col("ask").is_not_null()


def compute(entries: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """Features for each entry whose `ask` is set, in the order of `ask`. An entry with no amount only asks."""
    rows = _mark_entries(_mark_repeats(_with_keys(entries.lazy()), recipe), recipe).collect(engine="in-memory")
    order = rows["ask"].drop_nulls().arg_sort()
    # A window at a time, which bounds the memory in use.
    plans = [_window(rows.lazy(), recipe, days) for days in recipe.windows]
    if recipe.per == "transaction":
        plans.append(_transaction(rows.lazy(), recipe))
    features = [plan.cast(pl.Float64).collect(engine="in-memory")[order] for plan in plans]
    return pl.concat(features, how="horizontal").select(list(recipe.features))


def _with_keys(entries: pl.LazyFrame) -> pl.LazyFrame:
    def code(name: str) -> pl.Expr:
        return pl.col("row").first().over(name).cast(pl.Int128)

    # Account, counterparty and time in one number, with gaps that no window can cross.
    moment, gap = pl.col("time").dt.epoch("us").cast(pl.Int128), pl.lit(1 << 62, pl.Int128)
    return (
        entries.with_row_index("row")
        .with_columns(owner=code("account"), other=code("counterparty"))
        .select(
            "ask",
            "amount",
            "inflow",
            hour=pl.col("time").dt.hour(),
            named=pl.col("counterparty").is_not_null(),
            key=pl.col("owner") * gap + moment,
            pair_key=(pl.col("owner") * (1 << 32) + pl.col("other")) * gap + moment,
        )
    )


def _mark_repeats(entries: pl.LazyFrame, recipe: Recipe) -> pl.LazyFrame:
    """For each entry, how many with the same counterparty lie within a window's length before it, and after it."""
    row, named, marks = pl.int_range(pl.len()), pl.col("named"), {}
    for days in recipe.windows:
        marks[f"before_{days}"] = (row - _PAIR_KEY.search_sorted(_PAIR_KEY - days * DAY, side="left")) * named
        marks[f"after_{days}"] = (_PAIR_KEY.search_sorted(_PAIR_KEY + days * DAY, side="right") - row - 1) * named
    if recipe.per == "transaction":
        ever = _PAIR_KEY.search_sorted(_PAIR_KEY - (1 << 60), side="left")
        marks["new"] = named & (ever == _PAIR_KEY.search_sorted(_PAIR_KEY, side="left"))
    return entries.sort("pair_key").with_columns(**marks).drop("pair_key")


def _mark_entries(entries: pl.LazyFrame, recipe: Recipe) -> pl.LazyFrame:
    amount, hour, (dusk, dawn) = pl.col("amount"), pl.col("hour"), recipe.night
    night = (hour >= dusk) | (hour < dawn) if dusk > dawn else (hour >= dusk) & (hour < dawn)
    last_inflow = pl.when(_INFLOW).then(_KEY).forward_fill()
    return (
        # At one moment, money comes in before it goes out.
        entries.sort(_KEY * 2 + ~_INFLOW)
        .with_columns(money=(amount.fill_null(0) * MILLIONTHS).round().cast(pl.Int128), real=amount.is_not_null())
        .with_columns(
            night=night & pl.col("real"),
            round=(_MONEY > 0) & (_MONEY % round(recipe.round_to * MILLIONTHS) == 0),
            near=amount.is_between(recipe.threshold * (1 - recipe.near), recipe.threshold, "left").fill_null(False),
            passed=~_INFLOW & (_KEY - last_inflow <= recipe.pass_through_hours * HOUR).fill_null(False),
        )
    )


def _row(days_back: int) -> pl.Expr:
    """For each asked moment, the first row that is no more than so many days before it."""
    return _KEY.search_sorted(_KEY.filter(_ASKED) - days_back * DAY, side="left")


def _before(values: pl.Expr, row: pl.Expr) -> pl.Expr:
    return values.cast(pl.Int128).cum_sum().shift(1, fill_value=0).gather(row)


def _total(values: pl.Expr, start: pl.Expr, end: pl.Expr) -> pl.Expr:
    return (_before(values, end) - _before(values, start)).cast(pl.Float64)


def _share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole > 0).then(part / whole)


def _window(rows: pl.LazyFrame, recipe: Recipe, days: int) -> pl.LazyFrame:
    past, start, end = _row(recipe.history), _row(days), _row(0)
    before, after = pl.col(f"before_{days}"), pl.col(f"after_{days}")
    totals = rows.select(
        *(_total(pl.col(flag), start, end) for flag in ("real", "named", "night", "round", "near")),
        money=_total(_MONEY, start, end),
        money_in=_total(_MONEY * _INFLOW, start, end),
        money_out=_total(_MONEY * ~_INFLOW, start, end),
        passed=_total(_MONEY * pl.col("passed"), start, end),
        earlier=_total(_MONEY, past, start),
        # Pairs of entries with one counterparty inside the window: those that closed before its end, less those
        # that opened before its start. Counting only neighbouring pairs gives the entries that are repeats.
        pairs=(_before(before, end) - _before(after, start)).cast(pl.Float64),
        repeats=(_before(before > 0, end) - _before(after > 0, start)).cast(pl.Float64),
    )
    count, named, money, money_out = pl.col("real"), pl.col("named"), pl.col("money"), pl.col("money_out")
    past_days = recipe.history - days
    # Ratios of money add one unit of currency (a day, for `change`) to both sides, so that they always exist.
    features = {
        "count": count,
        "mean_amount": _share(money, count * MILLIONTHS),
        "night_share": _share(pl.col("night"), count),
        "counterparties": named - pl.col("repeats"),
        "inflow_outflow_ratio": (pl.col("money_in") + MILLIONTHS) / (money_out + MILLIONTHS),
        "concentration": _share(named + 2 * pl.col("pairs"), named * named),
        "pass_through": _share(pl.col("passed"), money_out),
        "round_share": _share(pl.col("round"), count),
        "near_threshold_share": _share(pl.col("near"), count),
        "change": (money + days * MILLIONTHS) * past_days / ((pl.col("earlier") + past_days * MILLIONTHS) * days),
    }
    return totals.select(feature.alias(f"{name}_{days}d") for name, feature in features.items())


def _transaction(rows: pl.LazyFrame, recipe: Recipe) -> pl.LazyFrame:
    past, end = _row(recipe.history), _row(0)
    amount = pl.col("amount").filter(_ASKED)
    usual = _share(_total(_MONEY, past, end), _total(pl.col("real"), past, end) * MILLIONTHS)
    # Not `/ HOUR`: Polars divides one row and many rows by a constant in ways that differ in the last bit.
    since_previous = (_KEY.filter(_ASKED) - _KEY.shift(1).gather(end)).cast(pl.Float64) * (1 / HOUR)
    flags = {
        "inflow": "inflow",
        "night": "night",
        "round": "round",
        "near": "near_threshold",
        "new": "new_counterparty",
    }
    return rows.select(
        *(pl.col(flag).filter(_ASKED).alias(f"is_{name}") for flag, name in flags.items()),
        transaction_amount=amount,
        hours_since_previous=pl.when(end > past).then(since_previous),
        amount_to_usual=(amount + 1) / (usual + 1),
    )
