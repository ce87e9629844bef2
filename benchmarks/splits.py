"""The public data sets of the benchmarks, and how their rows are dealt to banks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

LABELS = {"card_fraud": "Class", "credit_default": "SeriousDlqin2yrs", "claims_fraud": "FraudFound_P"}


@dataclass(frozen=True)
class Split:
    label: str
    banks: list[pl.DataFrame]
    unseen: pl.DataFrame  # a fifth of each class, which no bank has


def load_split(folder: Path, name: str, seed: int, banks: int = 5) -> Split:
    """Each class has its own Dirichlet draw, so the banks differ in fraud rate as well as in size."""
    table, label = pl.read_parquet(folder / f"{name}.parquet"), LABELS[name]
    random = np.random.RandomState(seed)  # its stream is the same in every version of numpy
    holder = np.full(table.height, banks)
    for is_class in (table[label] == 0, table[label] == 1):
        dealt = random.permutation(is_class.arg_true().to_numpy())[int(is_class.sum()) // 5 :]
        chances = 0.8 * random.dirichlet([1] * banks) + 0.2 / banks
        holder[dealt] = random.choice(banks, size=len(dealt), p=chances)
    *own, unseen = (table.filter(holder == place) for place in range(banks + 1))
    return Split(label, own, unseen)
