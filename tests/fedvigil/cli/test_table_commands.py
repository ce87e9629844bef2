import json

import numpy as np
import polars as pl

from fedvigil.simulator.synthetic import write_consortium
from participant.tables import Source, conform, read_table
from shared.schema import Column, Schema


def test_a_raw_log_becomes_features_a_model_alerts_and_sql(cli, tmp_path):
    write_consortium(tmp_path, banks=1, accounts=6000)
    log = "--direction direction --as-of 2025-03-02"
    steps = [
        f"features bank_1/transactions.parquet {log} --accounts bank_1/accounts.csv --history 60 --out features.csv "
        "--schema-out agreed.json --label laundering",
        "simulate features.csv --banks 2 --schema agreed.json --no-privacy --no-editions --out run",
        "score run/model.json held_back/held_back.toml --alerts-only --keep laundering --out alerts.csv",
        "export run/model.json --table features --out model.sql",
    ]
    for step in steps:
        cli(*step.split(), cwd=tmp_path)
    alerts = pl.read_csv(tmp_path / "alerts.csv")
    assert alerts.columns == ["account", "laundering", "score", "alert", "reason_1", "reason_2", "reason_3"]
    assert alerts["laundering"].mean() > 0.15  # against 0.03 of all accounts
    assert "in the last" in alerts["reason_1"][0]
    assert 't."pass_through_7d"' in (tmp_path / "model.sql").read_text()


def test_a_draft_points_out_giveaways_and_lists_only_public_values(cli, tmp_path):
    rng = np.random.default_rng(0)
    fraud = rng.random(400) < 0.2
    columns = {
        "fraud": fraud,
        "customer_id": rng.integers(50, size=400),
        "amount": rng.normal(fraud, 1),
        "chargeback": fraud * rng.uniform(1, 2, 400),
        "closed_after": [30 if flag else None for flag in fraud],
        "status": np.where(fraud, "frozen", "open"),
        "channel": rng.choice(["web", "Web", "café"], 400),
    }
    (tmp_path / "bank.csv").write_text(pl.DataFrame(columns).write_csv(separator=";"), encoding="cp1252")
    done = cli("schema", tmp_path / "bank.csv", "--label", "fraud", "--public", "channel", "--encoding", "cp1252")
    listed = {column["name"]: column.get("categories") for column in json.loads(done.stdout)["columns"]}
    assert {name: values for name, values in listed.items() if values} == {"channel": ["web", "café"]}
    warned = {name for name in listed for line in done.stderr.splitlines() if f"'{name}'" in line and "away" in line}
    assert warned == {"chargeback", "closed_after", "status"}
    assert "'customer_id': it looks like an identifier" in done.stderr


def test_a_toml_source_can_hold_a_query(tmp_path, postgres_url):
    query = "SELECT 1.25::numeric AS amount, true AS fraud, '100%' AS note UNION ALL SELECT NULL, false, ':x'"
    (tmp_path / "bank.toml").write_text(f'url = "{postgres_url}"\nquery = "{query}"\n')
    schema = Schema(label="fraud", columns=(Column(name="amount"), Column(name="note", kind="category")))
    bank = conform(read_table(Source(path=tmp_path / "bank.toml")), schema)
    assert bank.frame.rows() == [(1.25, "100%"), (None, ":x")]
    assert bank.labels.tolist() == [True, False]
