"""From a public log to alerts, beside pooled LightGBM on the same features; docs/features.md has the figures.

python benchmarks/raw_logs.py DATA_FOLDER card|aml [--runs N] [options for `fedvigil simulate`]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

CARD_LOG = "--time TX_DATETIME --account CUSTOMER_ID --counterparty TERMINAL_ID --amount TX_AMOUNT --amounts payments"
AML_LOG = (
    "--account sourceNodeId --counterparty targetNodeId --amount value --amounts transfers "
    "--time-unit day --as-of 150 --accounts-key nodeid"
)
CASES = {
    "card": {
        "file": "card_transactions.parquet",
        "label": "TX_FRAUD",
        "recipe": "--per transaction",
        "train": f"{CARD_LOG} --since 2018-07-01 --as-of 2018-08-15",
        "test": f"{CARD_LOG} --since 2018-09-01",
        "run": "--unit CUSTOMER_ID",
    },
    "aml": {
        "file": "aml_transfers.parquet",
        "label": "isFraud",
        "recipe": "--window 7 --window 30 --window 150 --history 180",
        "train": f"{AML_LOG} --accounts known.csv",
        "test": f"{AML_LOG} --accounts new.csv",
        "run": "",
    },
}


def measure(data: Path, name: str, runs: int, options: list[str], folder: Path) -> dict[str, object]:
    def fedvigil(command: str, file: object, words: str, *more: object) -> None:
        line = [sys.executable, "-m", "fedvigil", command, file, *more, *words.split()]
        done = subprocess.run(list(map(str, line)), cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)

    case = CASES[name]
    log, label = data / case["file"], case["label"]
    if name == "aml":
        accounts = pl.read_parquet(data / "aml_accounts.parquet")
        is_new = np.random.RandomState(0).rand(accounts.height) < 0.2
        accounts.filter(~is_new).write_csv(folder / "known.csv")
        accounts.filter(is_new).write_csv(folder / "new.csv")
    fedvigil(
        "features", log, f"{case['train']} {case['recipe']} --label {label} --schema-out s.json --out train.parquet"
    )
    fedvigil("features", log, f"{case['test']} --schema s.json --label {label} --out test.parquet")
    names = [column["name"] for column in json.loads((folder / "s.json").read_text())["columns"]]
    train, test = (pl.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))

    def quality(scores: object) -> list[float]:
        return [round(float(metric(test[label], scores)), 3) for metric in (average_precision_score, roc_auc_score)]

    settings = {"objective": "binary", "learning_rate": 0.05, "reg_lambda": 5, "verbose": -1}
    pooled = lightgbm.train(settings, lightgbm.Dataset(train[names].to_numpy(), train[label].to_numpy()), 200)
    private = []
    for run in range(runs):
        words = f"--schema s.json --banks 5 --seed {run} --no-editions --out run{run} {case['run']}"
        fedvigil("simulate", "train.parquet", words, *options)
        fedvigil("score", f"run{run}/model.json", f"{case['test']} --out scores.parquet", log)
        private.append(quality(pl.read_parquet(folder / "scores.parquet")["score"]))
    return {
        "rows": [train.height, test.height],
        "base_rate": test[label].mean(),
        "pooled_lightgbm_ap_auc": quality(pooled.predict(test[names].to_numpy())),
        "fedvigil_ap_auc": private,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--runs", type=int, default=3)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(arguments.data.resolve(), arguments.case, arguments.runs, options, Path(folder))))


if __name__ == "__main__":
    main()
