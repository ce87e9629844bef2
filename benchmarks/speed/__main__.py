"""Time fedvigil through each interface, beside its peers.

python -m benchmarks.speed [SECTION...] [--data FOLDER] [--peers PYTHON]

Without --data, tables of the same shape are generated. Without --peers, the peers' rows are left out. The `scale`
sections take long and need 40 GB of disk, so they run only when named.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import commands, features, gradients, rounds, scale, scoring
from benchmarks.speed.measuring import Bench

USUAL = {
    "rounds": rounds.measure,
    "gradients": gradients.measure,
    "commands": commands.measure,
    "scoring": scoring.measure,
    "features": features.measure,
}
SECTIONS = USUAL | {
    "scale-rows": scale.many_rows,
    "scale-banks": scale.many_banks,
    "scale-transactions": features.many_transactions,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--data", type=Path, help="A folder that holds card_fraud.parquet")
    parser.add_argument("--peers", type=Path, help="The Python of an environment with flwr, opacus and polars")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    for name in arguments.sections or USUAL:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](Bench(Path(folder), arguments.data, arguments.peers, arguments.repeats))


if __name__ == "__main__":
    main()
