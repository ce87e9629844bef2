import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import fedvigil
from coordinator.audit.verify import verify_database
from coordinator.views import Decision
from fedvigil.simulator.split import split
from participant.tables import conform, draft_schema, from_frame
from shared.arrays import sigmoid
from shared.schema import Column, Schema


def table(seed, rows=3000):
    random = np.random.default_rng(seed)
    amount, channel = random.lognormal(4, 1, rows), random.choice(["web", "branch", "phone"], rows)
    abroad = random.random(rows) < 0.2
    risk = 1.5 * (np.log(amount) - 4) + 2 * (channel == "web") + 1.5 * abroad - 4
    age = pl.Series(random.normal(45, 12, rows)).scatter(np.flatnonzero(random.random(rows) < 0.1), None)
    columns = {"amount": amount, "channel": channel, "abroad": abroad, "age": age}
    return pl.DataFrame(columns | {"fraud": (random.random(rows) < sigmoid(risk)).astype(int)})


def auc(model):
    fresh = table(99)
    return roc_auc_score(fresh["fraud"], fedvigil.load_model(model).predict_proba(fresh.drop("fraud"))[:, 1])


def train(data, out, **options):
    return fedvigil.simulate(data, out=out, **{"label": "fraud", "editions": False, "rounds": 4} | options)


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{name}.csv" for name in ("north", "south", "east", "west")]
    for seed, path in enumerate(paths):
        table(seed).write_csv(path)
    return paths


def test_the_command_prints_one_json_object_and_leaves_a_log_that_verifies(cli, files, tmp_path):
    done = cli("simulate", *files, "--label", "Fraud", "--out", tmp_path / "run", "--json", "--rounds", 5)
    result = json.loads(done.stdout)
    assert 0.95 < result["epsilon"] <= 1
    assert result["rounds"] == 5
    assert [Path(model).parent.name for model in result["bank_models"]] == ["north", "south", "east", "west"]
    assert auc(result["model"]) > 0.8
    assert verify_database(Path(result["database"])).faults == []
    assert "training" in done.stderr


def test_with_processes_over_http_a_poisoner_is_flagged_and_the_model_holds(files, tmp_path):
    result = train(files, tmp_path / "run", processes=True, attack="signflip", rounds=8)
    assert [bank.bank for bank in result.run.banks if bank.flagged] == result.attackers == ["north"]
    assert auc(result.model) > 0.78
    assert verify_database(result.database).faults == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_no_process_outlives_a_simulation_that_is_killed(files, tmp_path, ending):
    words = ["simulate", *files, "--label", "fraud", "--out", tmp_path / "run", "--processes", "--model", "trees"]
    command = [sys.executable, "-P", "-m", "fedvigil", *map(str, words), "--rounds", "200"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as parent:
        assert parent.stderr.readline().startswith(b"round")
        os.kill(parent.pid, ending)
        parent.stderr.read()  # the children share this pipe, so it ends only when the last of them has
    assert not (tmp_path / "run" / "model.json").exists()
    assert not (tmp_path / "run" / "coordinator.db-wal").exists(), "the coordinator shut down in order"
    assert bool(list(tmp_path.glob("fedvigil-*"))) == (ending == signal.SIGKILL), "its scratch folder is removed"


def test_column_order_extra_columns_and_category_order_change_nothing(tmp_path):
    def schema(*channels):
        others = (Column(name="amount"), Column(name="abroad", kind="boolean"), Column(name="age"))
        return Schema(label="fraud", columns=(*others, Column(name="channel", kind="category", categories=channels)))

    tables = [table(seed) for seed in range(3)]
    muddled = [tables[0].select(reversed(tables[0].columns)), tables[1].with_columns(memo=pl.lit("x")), tables[2]]
    muddled[2] = muddled[2].rename(str.upper).with_columns(pl.col("CHANNEL").str.to_titlecase())
    fresh = table(99)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("participant.privacy.ledger.secrets", SimpleNamespace(token_bytes=bytes))  # the same holdout
        scores = [
            fedvigil.load_model(train(data, tmp_path / name, schema=agreed, privacy=False).model).predict_proba(fresh)
            for name, data, agreed in [
                ("clean", tables, schema("web", "branch", "phone")),
                ("muddled", muddled, schema("phone", "web", "branch")),
            ]
        ]
    np.testing.assert_array_equal(*scores)


def test_a_missing_column_is_named_before_anything_starts(files, tmp_path):
    table(1).drop("age").write_csv(files[1])
    with pytest.raises(fedvigil.DataError, match=r"south lacks \['age'\]"):
        train(files, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_column_that_gives_the_label_away_is_pointed_out_and_stays_out_of_the_log(files, tmp_path, caplog):
    table(1).with_columns(age=pl.col("fraud") * 30.5).write_csv(files[1])
    result = train(files, tmp_path / "run", rounds=1)
    [warning] = caplog.messages
    assert warning.startswith("in south, 'age' may give the label away")
    assert b"label away" not in result.database.read_bytes()


def test_one_file_cannot_be_two_banks(files, tmp_path):
    with pytest.raises(fedvigil.SettingsError, match="given for two banks"):
        train([*files, files[0]], tmp_path / "run")


@pytest.mark.parametrize("processes", [False, True])
def test_files_with_no_rows_are_a_local_error_and_the_published_model_stays(files, tmp_path, processes):
    published = train(files, tmp_path / "run").model.read_bytes()
    for path in files:
        table(0).clear().write_csv(path)
    with pytest.raises(fedvigil.DataError, match=r"north\.csv has a header and no rows"):
        train(files, tmp_path / "run", processes=processes)
    assert (tmp_path / "run" / "model.json").read_bytes() == published


def test_nothing_in_the_output_folder_is_overwritten(files, tmp_path):
    first = train(files, tmp_path / "run").model.read_bytes()
    train(files, tmp_path / "run")
    assert (tmp_path / "run" / "earlier" / "1" / "model.json").read_bytes() == first
    (tmp_path / "model.json").write_text("mine")
    with pytest.raises(fedvigil.SettingsError, match="no simulation made it"):
        train(files, tmp_path)


def test_one_table_splits_into_unlike_banks_and_keeps_each_customer_whole():
    frame = table(0, 20_000).with_columns(customer=pl.int_range(pl.len()) // 4)
    read = from_frame(frame, "all")
    whole = conform(read, draft_schema([read], "fraud", ["customer"]), unit="customer")
    parts = split(whole, 5, concentration=0.5, seed=0)
    assert (np.sum(parts, axis=0) == 1).all()
    assert all(rows.reshape(-1, 4).std(axis=1).max() == 0 for rows in parts)
    rates = [whole.labels[rows].mean() for rows in parts]
    assert max(rates) > 2 * min(rates)


def test_customers_as_the_unit_and_privacy_off_show_in_the_result(tmp_path):
    frame = table(0, 30_000).with_columns(customer=pl.int_range(pl.len()) // 3)
    private = train(frame, tmp_path / "private", banks=3, unit="customer")
    assert private.run.privacy.unit == "customer"
    assert auc(private.model) > 0.78
    exact = train(frame, tmp_path / "exact", banks=3, ignore="customer", privacy=False)
    assert exact.epsilon is None
    assert "Privacy is off" in exact.model.read_text()


def test_a_users_own_rule_stops_a_simulation_unless_a_reviewer_is_given(files, tmp_path):
    review = {"rules": [{"feature": "amount", "sign": "negative"}]}
    with pytest.raises(fedvigil.RunFailed, match=r"held for review.*should be negative"):
        train(files, tmp_path / "run", review=review)
    assert not (tmp_path / "run" / "model.json").exists()
    approval = Decision(verdict="approve", reason="ok")
    for processes in (False, True):
        result = train(files, tmp_path / "run", review=review, reviewer=lambda _: approval, processes=processes)
        assert (result.held[0].hits[0].feature, result.rounds) == ("amount", 4)


def test_a_config_file_sets_options_and_flags_win(cli, files, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text('label = "fraud"\nepsilon = 2\nrounds = 9\nignore = ["age"]\nno-editions = true\n')
    words = ["--config", config, "--rounds", 2, "--set", "evaluation.alert_rate=0.05", "--json"]
    result = json.loads(cli("simulate", *files, "--out", tmp_path / "run", *words).stdout)
    assert (result["rounds"], result["bank_models"]) == (2, [])
    assert 1.9 < result["epsilon"] <= 2
    assert result["run"]["options"]["evaluation"]["alert_rate"] == 0.05
    assert '"age"' not in Path(result["model"]).read_text()


def test_a_report_flag_leaves_the_config_files_other_report_options(cli, files, tmp_path):
    config = tmp_path / "run.toml"
    config.write_text('[report]\nvalue = "amuont"\n')
    words = ["--label", "fraud", "--out", tmp_path / "run", "--config", config, "--segment", "channel"]
    assert "no value column 'amuont'" in cli("simulate", *files, *words, check=False).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "epsilon: Input should be greater"),
        ({"epsilon": float("nan")}, "epsilon"),
        ({"epsilom": 1}, "epsilom: Extra inputs"),
        ({"attack": "bribe"}, "no attack 'bribe'"),
        ({"attack": "nan", "attackers": 4}, "at least one must be honest"),
        ({"attackers": 1}, "no attack"),
        ({"banks": 3}, "splits one file"),
        ({"aggregator": "best"}, "no aggregator 'best'"),
        ({"privacy_unit": "customer"}, "--unit names"),
        ({"unit": "Fraud"}, "is the label"),
        ({"label": "fruad"}, "Did you mean 'fraud'"),
    ],
)
def test_bad_options_are_named_and_nothing_is_left_behind(files, tmp_path, options, message):
    with pytest.raises(fedvigil.FedvigilError, match=message):
        train(files, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
