"""Average precision of federated trees, and of each bank's edition beside that bank alone.

python -m benchmarks.joining DATA_FOLDER card_fraud trees exact-trees editions patterns
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import average_precision_score

import fedvigil
from benchmarks.splits import LABELS, Split, load_split
from participant.edition.recipe import train_alone
from participant.tables import conform, from_frame
from shared.models.file import ModelFile


def measure(split: Split, editions: bool = False, **options: Any) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        run = fedvigil.simulate(split.banks, label=split.label, out=out, editions=editions, **options)
        consortium, *own = (ModelFile.parse(path.read_text()) for path in (run.model, *run.bank_models))
    inputs = consortium.model.inputs
    unseen, *banks = (conform(from_frame(it, "rows"), consortium.agreed_schema) for it in (split.unseen, *split.banks))
    values = unseen.matrix(inputs)
    groups = {"consortium": [consortium.model]}
    if editions:
        groups["edition"] = [file.model for file in own]
        groups["alone"] = [train_alone(inputs, bank.matrix(inputs), bank.labels) for bank in banks]
    found = {}
    for name, models in groups.items():
        precisions = [average_precision_score(unseen.labels, model.margins(values)) for model in models]
        found[name] = float(np.mean(precisions))
        if len(models) > 1:
            found[f"{name}, worst bank"] = min(precisions)
    return found


def by_pattern(split: Split) -> dict[str, float]:
    """Cluster the frauds by the ranks of their values, and give each bank one cluster."""
    rows, is_fraud = pl.concat(split.banks), pl.col(split.label) == 1
    ranks = rows.select((pl.exclude(split.label).rank() / rows.height).filter(is_fraud)).fill_null(0.5)
    clusters = KMeans(len(split.banks), n_init=3, random_state=0).fit_predict(ranks.to_numpy())
    frauds = rows.filter(is_fraud)
    banks = [pl.concat([own.filter(~is_fraud), frauds.filter(clusters == at)]) for at, own in enumerate(split.banks)]
    return measure(replace(split, banks=banks), editions=True)


CASES: dict[str, Callable[[Split], dict[str, float]]] = {
    "trees": partial(measure, model="trees"),
    "exact-trees": partial(measure, model="trees", privacy=False),
    "editions": partial(measure, editions=True),
    "patterns": by_pattern,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="A folder with NAME.parquet")
    parser.add_argument("name", choices=LABELS)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()
    for case in given.cases:
        found = pl.DataFrame([CASES[case](load_split(given.data, given.name, it)) for it in range(given.splits)])
        print(given.name, case, *(f"| {it.name}: {np.mean(it.to_numpy()):.3f}" for it in found), flush=True)


if __name__ == "__main__":
    main()
