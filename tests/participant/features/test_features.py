from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from participant.features import asking, build_features, building, identifiers, load, spool
from participant.features.files import write_features
from participant.tables import Log, Source, conform, delimited, draft_schema, read_table, reading
from shared.errors import DataError
from shared.recipe import Recipe
from shared.schema import Schema

ZONE = "America/New_York"
START = datetime(2024, 3, 5, tzinfo=UTC)  # the clocks change five days in
AS_OF = START + timedelta(days=8)
COLUMNS = ["time", "account", "counterparty", "amount", "direction"]
PER_ACCOUNT = Recipe(windows=(1, 3), history=6)
PER_TRANSACTION = Recipe(per="transaction", windows=(1, 3), history=6)

# On a coarse grid, so that ties and the exact edges of windows are common.
TIMES = st.integers(0, 40).map(lambda step: START + timedelta(hours=6 * step))
AMOUNTS = st.sampled_from([0.0, 0.07, 12.5, 100.0, 8999.99, 9000.0, 9999.99, 10_000.0])
ROW = st.tuples(
    TIMES, st.sampled_from("ab"), st.sampled_from(["a", "b", "x", None]), AMOUNTS, st.sampled_from(["in", "out"])
)
LOGS = st.lists(ROW, max_size=30).map(lambda rows: [(AS_OF - timedelta(hours=1), "a", "x", 1.0, "in"), *rows])
quick = settings(derandomize=True, max_examples=30, deadline=None)


def features(folder, rows, recipe, **layout):
    pl.DataFrame(rows, schema=COLUMNS, orient="row").write_parquet(folder / "log.parquet")
    layout = layout or {"direction": "direction"}
    log = Log(time_zone=ZONE, as_of=AS_OF if recipe.per == "account" else None, **layout)
    return build_features(Source(path=folder / "log.parquet", log=log), recipe).frame


def is_night(time):
    return not 6 <= time.astimezone(ZoneInfo(ZONE)).hour < 22


def is_round(amount):
    return amount > 0 and amount % 100 == 0


def mean(values):
    return sum(values) / len(values) if values else None


def naive_windows(statement, now):
    found = {}
    for days in (1, 3):
        start = now - timedelta(days)
        window = [row for row in statement if start <= row[0] < now]
        amounts = [row[3] for row in window]
        out = [row for row in window if row[4] == "out"]
        money_out = sum(row[3] for row in out)
        inflows = [row[0] for row in statement if row[4] == "in"]
        passed = sum(row[3] for row in out if any(row[0] - timedelta(1) <= time <= row[0] for time in inflows))
        partners = Counter(row[2] for row in window if row[2])
        earlier = sum(row[3] for row in statement if now - timedelta(6) <= row[0] < start)
        values = {
            "count": len(window),
            "mean_amount": mean(amounts),
            "night_share": mean([is_night(row[0]) for row in window]),
            "counterparties": len(partners),
            "inflow_outflow_ratio": (sum(row[3] for row in window if row[4] == "in") + 1) / (money_out + 1),
            "concentration": sum((count / partners.total()) ** 2 for count in partners.values()) or None,
            "pass_through": passed / money_out if money_out else None,
            "round_share": mean([is_round(amount) for amount in amounts]),
            "near_threshold_share": mean([9000 <= amount < 10_000 for amount in amounts]),
            "change": (sum(amounts) / days + 1) / (earlier / (6 - days) + 1),
        }
        found |= {f"{name}_{days}d": value for name, value in values.items()}
    return found


def naive_transaction(statement, row):
    now, _, partner, amount, direction = row
    past = [other for other in statement if now - timedelta(6) <= other[0] < now]
    return naive_windows(statement, now) | {
        "transaction_amount": amount,
        "is_inflow": float(direction == "in"),
        "is_night": float(is_night(now)),
        "is_round": float(is_round(amount)),
        "is_near_threshold": float(9000 <= amount < 10_000),
        "is_new_counterparty": float(
            bool(partner) and all(other[2] != partner for other in statement if other[0] < now)
        ),
        "hours_since_previous": (now - max(other[0] for other in past)) / timedelta(hours=1) if past else None,
        "amount_to_usual": (amount + 1) / (mean([other[3] for other in past]) + 1) if past else None,
    }


def statement_of(account, rows, transfers):
    if not transfers:
        return [row for row in rows if row[1] == account]
    paid = [(*row[:4], "out") for row in rows if row[1] == account]
    return paid + [(time, payee, payer, amount, "in") for time, payer, payee, amount, _ in rows if payee == account]


@quick
@given(LOGS, st.booleans())
def test_account_features_match_a_naive_computation(tmp_path_factory, rows, transfers):
    layout = {"amounts": "transfers"} if transfers else {}
    for found in features(tmp_path_factory.getbasetemp(), rows, PER_ACCOUNT, **layout).to_dicts():
        statement = statement_of(found.pop("account"), rows, transfers)
        assert found == pytest.approx(naive_windows(statement, AS_OF))


@quick
@given(LOGS, st.booleans())
def test_transaction_features_match_a_naive_computation(tmp_path_factory, rows, transfers):
    layout = {"amounts": "transfers"} if transfers else {}
    frame = features(tmp_path_factory.getbasetemp(), rows, PER_TRANSACTION, **layout)
    for row, found in zip(rows, frame.drop(COLUMNS).to_dicts(), strict=True):
        own = (*row[:4], "out") if transfers else row
        assert found == pytest.approx(naive_transaction(statement_of(row[1], rows, transfers), own))


@settings(quick, max_examples=12)
@given(LOGS, st.sampled_from([PER_ACCOUNT, PER_TRANSACTION]))
def test_neither_other_accounts_nor_the_future_move_a_feature_by_one_bit(tmp_path_factory, rows, recipe):
    folder = tmp_path_factory.getbasetemp()
    own = [row for row in rows if row[1] == "a" and row[0] < AS_OF]
    strangers = [(time, "0", partner, 9e17 / 7, way) for time, _, partner, _, way in rows]
    crowded = features(folder, strangers + rows, recipe).filter(pl.col("account") == "a")
    if recipe.per == "transaction":
        crowded = crowded.filter(pl.col("time") < AS_OF)
    assert crowded.equals(features(folder, own, recipe))


@pytest.mark.parametrize("recipe", [PER_ACCOUNT, PER_TRANSACTION])
def test_a_log_that_is_read_in_pieces_and_kept_on_disk_gives_the_same_features(tmp_path, monkeypatch, recipe):
    random, names = np.random.default_rng(0), [*"abcdefgh", "A", " b ", "ｃ"]  # noqa: RUF001
    rows = [
        (START + timedelta(hours=int(hour)), *map(str, random.choice(names, 2)), random.lognormal(20, 4), "in")
        for hour in random.integers(240, size=300)
    ]
    whole = features(tmp_path, rows, recipe, amounts="transfers")
    assert whole.height == (8 if recipe.per == "account" else 300)
    monkeypatch.setattr(reading, "PARQUET_BATCH_ROWS", 70)
    for module, name in [(spool, "MEMORY_BYTES"), (spool, "RUN_BYTES"), (building, "GROUP_ROWS")]:
        monkeypatch.setattr(module, name, 100)
    monkeypatch.setattr(identifiers, "FEWEST_SLOTS", 1)
    monkeypatch.setattr(identifiers, "MOST_SLOTS", 4)
    monkeypatch.setattr(asking, "ACCOUNT_BATCH_ROWS", 3)
    pieced = features(tmp_path, rows, recipe, amounts="transfers")
    assert pieced.select(list(recipe.features)).equals(whole.select(list(recipe.features)))


def test_parts_that_store_identifiers_in_different_types_name_the_same_accounts(tmp_path):
    kinds = [pl.Int32, pl.UInt64, pl.Float64, pl.Decimal(12, 0), pl.String]
    part = pl.DataFrame({"time": AS_OF - timedelta(hours=1), "account": 7, "counterparty": [8, 9, None], "amount": 1})
    for number, kind in enumerate(kinds):
        part.cast({"account": kind, "counterparty": kind}).write_parquet(tmp_path / f"{number}.parquet")
    frame = build_features(Source(path=tmp_path, log=Log(amounts="payments", as_of=AS_OF)), PER_ACCOUNT).frame
    assert frame.select("account", "count_1d", "counterparties_1d").rows() == [("7", 15, 2)]


def test_an_idle_account_that_is_worked_on_alone_has_no_transactions(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "GROUP_ROWS", 1)
    frame = build_features(source(tmp_path, "id\nidle\n007\n", as_of=date(2024, 1, 15)), PER_ACCOUNT).frame
    assert frame.select("count_3d", "concentration_3d", "change_3d").row(0) == (0, None, 1)


def test_more_rows_than_can_be_numbered_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(asking, "MOST_ASKS", 1)
    with pytest.raises(DataError, match="over 1 rows"):
        build_features(source(tmp_path), PER_TRANSACTION)


def test_totals_beyond_64_bits_are_right(tmp_path):
    rows = [(AS_OF - timedelta(hours=1), "a", "x", 9e17, "in")] * 50
    assert features(tmp_path, rows, PER_ACCOUNT)["mean_amount_1d"].item() == pytest.approx(9e17)


LOG = "Day;Konto;Partner;Betrag;fraud;owner\n13.01.2024 23:00;007;x;-1.200,50;0;p\n14.01.2024 09:00;007;;300;1;q\n"
LAYOUT = {"time": "day", "account": "konto", "counterparty": "partner", "amount": "betrag", "amounts": "signed"}


def source(folder, accounts=None, text=LOG, **changes):
    (folder / "log.csv").write_text(text)
    if accounts:
        (folder / "accounts.csv").write_text(accounts)
        changes |= {"accounts": Source(path=folder / "accounts.csv"), "accounts_key": "id"}
    return Source(path=folder / "log.csv", log=Log(**LAYOUT | changes))


def test_a_bank_loads_its_log_and_labels_through_the_recipe(tmp_path):
    schema = Schema.from_recipe(PER_ACCOUNT, "sar")
    loaded = load(source(tmp_path, "id,sar\nidle,no\n007,yes\n", as_of=date(2024, 1, 15)), schema, unit="id")
    assert loaded.missing == ()
    assert loaded.labels.tolist() == [False, True]
    assert loaded.frame.select("count_1d", "count_3d", "night_share_3d").rows() == [(0, 0, None), (1, 2, 0.5)]
    np.testing.assert_allclose(loaded.frame["inflow_outflow_ratio_3d"], [1, 301 / 1201.5])


def test_written_features_keep_the_meaning_of_the_sources_own_columns(tmp_path):
    bank = source(tmp_path, "id;sar;income\n007;yes;1.200\nidle;no;0,5\n", as_of=date(2024, 1, 15))
    write_features(bank, PER_ACCOUNT, tmp_path / "features.parquet", None, "sar", None)
    written = pl.read_parquet(tmp_path / "features.parquet")
    assert written.select("id", "sar", "income", "count_3d").rows() == [("007", 1, 1200, 2), ("idle", 0, 0.5, 0)]


def test_late_rows_settle_the_spelling_of_early_batches_and_one_currency_holds_for_all(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 400)
    days = [(2, "1.200")] * 80 + [(13, "1.200")] * 30 + [(14, "€0,5")] * 30
    text = "day;konto;partner;betrag\n" + "".join(f"{day:02}.01.2024;7;x;{amount}\n" for day, amount in days)
    frame = build_features(source(tmp_path, text=text), PER_TRANSACTION).frame
    assert frame["transaction_amount"].to_list() == [1200] * 110 + [0.5] * 30
    assert frame["count_1d"].to_list() == [0] * 110 + [30] * 30
    with pytest.raises(DataError, match=r"line 2, .*day or the month first"):
        build_features(source(tmp_path, text=text[: text.index("13.")]), PER_TRANSACTION)
    with pytest.raises(DataError, match=r"line 182, .*is not in €"):
        build_features(source(tmp_path, text=text + "14.01.2024;7;x;1\n" * 40 + "14.01.2024;7;x;$1\n"), PER_TRANSACTION)


@pytest.mark.parametrize("name", ["features.csv", "features.parquet"])
def test_saved_features_are_refused_under_another_recipe(tmp_path, name):
    bank = source(tmp_path, "id,sar\n007,yes\n", as_of=date(2024, 1, 15))
    write_features(bank, PER_ACCOUNT, tmp_path / name, None, "sar", None)
    saved = Source(path=tmp_path / name)
    assert len(load(saved, Schema.from_recipe(PER_ACCOUNT, "sar"))) == 1
    assert set(draft_schema([read_table(saved)], "sar").names) == set(PER_ACCOUNT.features)
    with pytest.raises(DataError, match="is not the agreed recipe"):
        load(saved, Schema.from_recipe(PER_ACCOUNT.model_copy(update={"threshold": 5000.0}), "sar"))


def test_rows_before_since_are_history_only(tmp_path):
    loaded = load(source(tmp_path, since=date(2024, 1, 14)), Schema.from_recipe(PER_TRANSACTION, "fraud"), "konto")
    assert loaded.frame.select("count_1d", "hours_since_previous").rows() == [(1, 10)]
    assert loaded.labels.tolist() == [True]


@pytest.mark.parametrize(("unit", "fault"), [(None, "would be false"), ("owner", "line 3, column 'owner'")])
def test_an_account_is_never_split_between_privacy_units(tmp_path, unit, fault):
    with pytest.raises(DataError, match=fault):
        load(source(tmp_path), Schema.from_recipe(PER_TRANSACTION, "fraud"), unit)


def test_transaction_features_need_a_unit_even_without_their_recipe(tmp_path):
    table = build_features(source(tmp_path), PER_TRANSACTION)
    with pytest.raises(DataError, match="would be false"):
        conform(table, draft_schema([table], "fraud"))


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"as_of": None}, "--as-of.*from 2024-01-13 23:00"),
        ({"as_of": date(2025, 1, 1)}, "nothing in the 3 days before"),
        ({"amounts": None}, "which way does the money go"),
        ({"amounts": None, "direction": "partner"}, "line 2, column 'Partner': 'x' is not a direction"),
        ({"amounts": "transfers"}, "line 2, column 'Betrag'.*negative"),
        ({"text": LOG.replace("300", "")}, "line 3, column 'Betrag': a blank is not an amount"),
        ({"accounts": "id,sar\n007,0\n007,1\n"}, "line 3, .*a second time"),
        ({"accounts": "id,sar\n7,0\n"}, "line 2, .*leading zeros"),
        ({"accounts": "id,sar\nDE7,0\n"}, "is not in the log"),
    ],
)
def test_a_log_that_would_give_wrong_features_is_refused(tmp_path, changes, fault):
    with pytest.raises(DataError, match=fault):
        build_features(source(tmp_path, **{"as_of": date(2024, 1, 15)} | changes), PER_ACCOUNT)


def test_a_bank_with_another_recipe_lacks_the_agreed_columns():
    agreed = Schema.from_recipe(PER_ACCOUNT, "sar", "A report was filed")
    other = Schema.from_recipe(PER_ACCOUNT.model_copy(update={"threshold": 5000}), "sar", "An alert was raised")
    assert agreed.lacks(agreed) == []
    assert other.lacks(agreed) == ["sar", *agreed.names]
