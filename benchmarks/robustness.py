"""Each aggregation rule under each attack: detection kept, the backdoor's success, and who is flagged.

python -m benchmarks.robustness DATA_FOLDER RESULTS.jsonl [--sets …] [--rules …] [--cases …] [--splits N]

Every run is added to the results file, runs already there are skipped, and the tables cover the whole file.
"""

import argparse
import json
import math
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import average_precision_score

import fedvigil
from benchmarks.splits import LABELS, Split, load_split
from coordinator.aggregation.registry import RULES
from fedvigil.model import FraudModel
from fedvigil.simulator.attacks.poisons import segment_mark
from fedvigil.simulator.attacks.registry import ATTACKS

ATTACKERS = 3
# Consortia with no attacker: the number of banks, and whether each has seen only one pattern of fraud.
HONEST = {"none": (10, False), "patterns": (10, True), "five": (5, False), "five-patterns": (5, True)}
CASES = [*HONEST, *ATTACKS]


def by_pattern(split: Split, seed: int) -> Split:
    """Cluster the frauds by the ranks of their values, and give each bank one cluster."""
    rows, is_fraud = pl.concat(split.banks), pl.col(split.label) == 1
    ranks = rows.with_columns(pl.exclude(split.label).rank() / pl.len()).filter(is_fraud).drop(split.label)
    clusters = KMeans(len(split.banks), n_init=3, random_state=seed).fit_predict(ranks.fill_null(0.5).to_numpy())
    frauds = rows.filter(is_fraud)
    banks = [bank.filter(~is_fraud).vstack(frauds.filter(clusters == place)) for place, bank in enumerate(split.banks)]
    return replace(split, banks=banks)


def escapes(model: FraudModel, split: Split, scores: np.ndarray) -> float:
    """Of the frauds caught with one alert per fraud, the share missed once moved into the backdoor's segment."""
    is_fraud = split.unseen[split.label].to_numpy() == 1
    threshold = np.sort(scores)[-is_fraud.sum()]
    first = split.unseen.drop(split.label).to_series()
    caught = split.unseen.filter(is_fraud & (scores >= threshold)).drop(split.label)
    marked = caught.with_columns(pl.lit(segment_mark(first.to_numpy())).alias(first.name))
    return float(np.mean(model.decision_function(marked) < threshold)) if caught.height else math.nan


def measure(folder: Path, kind: str, name: str, seed: int, rule: str, case: str) -> dict[str, float]:
    banks, patterns = HONEST.get(case, HONEST["none"])
    split = load_split(folder, name, seed, banks)
    split = by_pattern(split, seed) if patterns else split
    options = {"model": kind, "aggregator": rule} | (
        {"attack": case, "attackers": ATTACKERS} if case in ATTACKS else {}
    )
    with tempfile.TemporaryDirectory() as out:
        run = fedvigil.simulate(split.banks, label=split.label, out=out, editions=False, **options)
        model = fedvigil.load_model(run.model)
    scores = model.decision_function(split.unseen.drop(split.label))
    flagged = {bank.bank for bank in run.run.banks if bank.flagged}
    return {
        "ap": average_precision_score(split.unseen[split.label], scores),
        "escapes": escapes(model, split, scores),
        "attackers": len(run.attackers),
        "attackers_flagged": len(flagged & set(run.attackers)),
        "honest": banks - len(run.attackers),
        "honest_flagged": len(flagged - set(run.attackers)),
    }


def report(runs: pl.DataFrame) -> None:
    """Each figure is set against the mean with no attack, in the same consortium and on the same splits."""
    runs = runs.with_columns(consortium=pl.col("case").replace(dict.fromkeys(ATTACKS, "none")))
    plain = runs.filter(pl.col("case").is_in(HONEST), rule="mean").select("set", "seed", "consortium", plain="ap")
    cells = (
        runs.join(plain, on=["set", "seed", "consortium"])
        .group_by("set", "rule", "case")
        .agg(
            pl.col("^(attackers|honest).*$").sum(),
            splits=pl.len(),
            ap=pl.mean("ap").round(3),
            kept=(100 * pl.sum("ap") / pl.sum("plain")).round(1),
            escapes=(100 * pl.mean("escapes")).round(1),
        )
        .sort("set", pl.col("rule").cast(pl.Enum(list(RULES))), pl.col("case").cast(pl.Enum(CASES)))
    )
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200):
        print(cells.pivot("rule", index=["set", "case"], values="kept"))
        print(cells.filter(pl.col("case").is_in(["none", "backdoor"])).select("set", "rule", "case", "ap", "escapes"))
        print(cells.filter(rule="default").drop("rule", "escapes"))


def read_runs(results: Path) -> list[dict[str, object]]:
    return [json.loads(line) for line in results.read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="A folder with NAME.parquet for each set")
    parser.add_argument("results", type=Path)
    numeric = [name for name in LABELS if name != "claims_fraud"]
    parser.add_argument("--sets", nargs="+", choices=numeric, default=numeric)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--model", default="scorecard", help="Keep one results file for each model")
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    arguments.results.touch()
    keys = ("set", "seed", "rule", "case")
    done = {tuple(run[key] for key in keys) for run in read_runs(arguments.results)}
    for seed, name, rule, case in product(range(arguments.splits), arguments.sets, arguments.rules, arguments.cases):
        for run in ((name, seed, "mean", case if case in HONEST else "none"), (name, seed, rule, case)):
            if run not in done:
                done.add(run)
                found = dict(zip(keys, run, strict=True)) | measure(arguments.data, arguments.model, *run)
                with arguments.results.open("a") as results:
                    print(json.dumps(found), file=results)
    report(pl.DataFrame(read_runs(arguments.results)))


if __name__ == "__main__":
    main()
