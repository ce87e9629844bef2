"""Average precision of the default model against ε, beside pooled training and one bank alone.

python -m benchmarks.detection DATA_FOLDER --plot docs/images/detection.svg
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score

import fedvigil
from benchmarks.splits import LABELS, Split, load_split

EPSILONS = (0.25, 0.5, 1, 2, 4, 8)
SHARED, POOLED, ALONE = "ε = 1, shared noise", "Pooled, LightGBM", "Mean bank alone, LightGBM"
RUNS: dict[str, dict[str, Any]] = {
    **{f"ε = {epsilon}": {"epsilon": epsilon} for epsilon in EPSILONS},
    SHARED: {"secure_aggregation": True},
    "Privacy off": {"privacy": False},
}
# LightGBM's own defaults diverge on very rare classes; the penalty and the step cap prevent that.
BOOSTING = {"objective": "binary", "num_leaves": 15, "lambda_l2": 10, "max_delta_step": 2, "verbosity": -1}

Table = dict[str, dict[str, float]]  # by data set and method


def federated(split: Split, options: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as out:
        run = fedvigil.simulate(split.banks, label=split.label, out=out, editions=False, **options)
        scores = fedvigil.load_model(run.model).predict_proba(split.unseen.drop(split.label))[:, 1]
    return float(average_precision_score(split.unseen[split.label], scores))


def boosted(split: Split, rows: pl.DataFrame) -> float:
    features = pl.concat([rows, split.unseen]).drop(split.label)
    matrix = features.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float32).to_numpy()
    categories = [place for place, kind in enumerate(features.dtypes) if kind == pl.String]
    known = lightgbm.Dataset(matrix[: rows.height], rows[split.label].to_numpy(), categorical_feature=categories)
    scores = lightgbm.train(BOOSTING, known, 100).predict(matrix[rows.height :])
    return float(average_precision_score(split.unseen[split.label], scores))


def measure(split: Split) -> Iterator[tuple[str, float]]:
    for method, options in RUNS.items():
        yield method, federated(split, options)
    yield POOLED, boosted(split, pl.concat(split.banks))
    yield ALONE, float(np.mean([boosted(split, rows) for rows in split.banks]))


def plot(table: Table, path: Path) -> None:
    figure = Figure(figsize=(3.4 * len(table), 3.3), layout="constrained")
    for axes, (name, found) in zip(figure.subplots(1, len(table), squeeze=False)[0], table.items(), strict=True):
        axes.plot(EPSILONS, [found[f"ε = {epsilon}"] for epsilon in EPSILONS], "o-", label="Scorecard")
        axes.plot(1, found[SHARED], "D", label=SHARED)
        axes.axhline(found[POOLED], color="black", linestyle="--", label=POOLED)
        axes.axhline(found[ALONE], color="grey", linestyle=":", label=ALONE)
        axes.set(title=name, xlabel="ε", ylabel="Average precision", xscale="log")
        axes.set_xticks(EPSILONS, map(str, EPSILONS))
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="A folder with NAME.parquet for each set")
    parser.add_argument("--sets", nargs="+", choices=LABELS, default=list(LABELS))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    table: Table = {}
    for name in arguments.sets:
        splits = [dict(measure(load_split(arguments.data, name, seed))) for seed in range(arguments.splits)]
        table[name] = {method: float(np.mean([split[method] for split in splits])) for method in splits[0]}
        print(name, *(f"  {method}: {value:.3f}" for method, value in table[name].items()), sep="\n", flush=True)
    if arguments.plot:
        plot(table, arguments.plot)


if __name__ == "__main__":
    main()
