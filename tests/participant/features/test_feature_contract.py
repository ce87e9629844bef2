"""What every registered feature must keep to, so that the privacy unit holds and a model never sees the future."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from participant.features import build_features
from participant.tables import Log, Source
from shared.features.registry import TRANSACTION_FEATURES, WINDOW_FEATURES
from shared.recipe import Recipe

START = datetime(2024, 3, 5, tzinfo=UTC)
AS_OF = START + timedelta(days=8)
WINDOWS, ROWS, ACCOUNTS = (1, 3), 3000, 60
CASES = [("transaction", name) for name in TRANSACTION_FEATURES] + [
    (per, name) for per in ("account", "transaction") for name in WINDOW_FEATURES
]
for_every_feature = pytest.mark.parametrize(("per", "name"), CASES)


def generated_log():
    """Ties are common, accounts share counterparties, and every fifth account moves sums that dwarf the others'."""
    random = np.random.default_rng(0)
    account = random.integers(ACCOUNTS, size=ROWS)
    amount = np.where(random.random(ROWS) < 0.5, random.choice([0, 100, 9500], ROWS), random.lognormal(4, 2, ROWS))
    return pl.DataFrame(
        {
            "row": np.arange(ROWS),
            "time": [START + timedelta(hours=3 * int(step)) for step in random.integers(80, size=ROWS)],
            "account": account,
            "counterparty": pl.Series(random.integers(12, size=ROWS)).replace(0, None),
            "amount": np.where(account % 5, amount, 9e17 * random.random(ROWS)),
            "direction": random.choice(["in", "out"], ROWS),
        }
    )


LOG = generated_log()
EARLIER = LOG.filter(pl.col("time") < AS_OF)
LOGS = {
    "whole": LOG,
    "shuffled": LOG.sample(fraction=1, shuffle=True, seed=0),
    "every other account": LOG.filter(pl.col("account") % 2 == 1),
    "one account": LOG.filter(account=7),
    # One transaction of each account at that moment: it must not see the others of the same moment either.
    "no future": pl.concat([EARLIER, LOG.filter(time=AS_OF).filter(pl.col("account").is_first_distinct())]),
}


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "log.parquet"

    @cache
    def built(log, per):
        LOGS[log].write_parquet(path)
        layout = Log(direction="direction", as_of=AS_OF if per == "account" else None)
        return build_features(Source(path=path, log=layout), Recipe(per=per, windows=WINDOWS, history=6)).frame

    def values(log, per, name):
        """The feature's columns, by the row that they describe."""
        columns = [f"{name}_{days}d" for days in WINDOWS] if name in WINDOW_FEATURES else [name]
        rows = built(log, per).select("account" if per == "account" else "row", *columns).rows()
        return {key: tuple(found) for key, *found in rows}

    return values


@for_every_feature
@pytest.mark.parametrize("log", [log for log in LOGS if log != "whole"])
def test_neither_other_accounts_nor_the_future_nor_the_logs_order_move_it_by_one_bit(values, per, name, log):
    found, whole = values(log, per, name), values("whole", per, name)
    assert found
    assert found == {key: whole[key] for key in found}


@for_every_feature
def test_it_is_finite_or_blank_and_tells_rows_apart(values, per, name):
    for column in zip(*values("whole", per, name).values(), strict=True):
        numbers = {value for value in column if value is not None}
        assert len(numbers) > 1
        assert np.isfinite(list(numbers)).all()
