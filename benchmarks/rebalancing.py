"""Average precision of FedAvg with no rebalancing, SMOTE and class weights, with privacy on and off.

python -m benchmarks.rebalancing DATA_FOLDER [--model logistic|mlp] [--data NAME] [--splits N]
"""

import argparse
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.detection import federated
from benchmarks.splits import LABELS, load_split
from shared.options.training import Rebalancing

KINDS = get_args(Rebalancing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", choices=("logistic", "mlp"), default="logistic")
    parser.add_argument("--data", choices=LABELS, action="append", help="may be repeated; by default, all")
    parser.add_argument("--splits", type=int, default=3)
    given = parser.parse_args()
    print(f"| Model | Data | Privacy | {' | '.join(KINDS)} |\n{'|---' * (3 + len(KINDS))}|")
    for name in given.data or LABELS:
        splits = [load_split(given.folder, name, seed) for seed in range(given.splits)]
        for privacy, shown in ((True, "ε = 1"), (False, "off")):
            runs = ({"model": given.model, "privacy": privacy, "training": {"rebalance": kind}} for kind in KINDS)
            cells = (f"{np.mean([federated(split, options) for split in splits]):.3f}" for options in runs)
            print(f"| {given.model} | `{name}` | {shown} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
