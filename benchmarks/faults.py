"""Kill coordinators and banks in the middle of runs, then check that nothing was lost, repeated or left unpaid.

python -m benchmarks.faults --kills 200             two replicas on a throwaway PostgreSQL, which is crashed too
python -m benchmarks.faults --kills 200 --sqlite    one coordinator on SQLite
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.faults_checks import examine
from benchmarks.faults_rig import Rig
from shared.errors import Unreachable
from tests.consortium import SCHEMA

KINDS: list[dict[str, Any]] = [{}, {"secure_aggregation": True}, {"model": "logistic"}, {"model": "trees"}]
DROP_EVERY = 4
PATIENCE_SECONDS = 120


def torment(rig: Rig, kills: int, seed: int, crash_database: Callable[[], None] | None, crashes: int) -> Counter[str]:
    """Faults follow the traffic and not the clock, so that they strike while work is under way."""
    rng, kinds, tally = random.Random(seed), cycle(KINDS), Counter[str]()
    timing = random.Random(seed)  # apart, so that a retry does not change who is struck next

    def is_busy() -> bool:
        return any(run.state == "running" for run in rig.remote.runs())

    def await_work() -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(Unreachable):
                if not is_busy():
                    rig.remote.create_run(SCHEMA, {"rounds": 3, "review": {"hold_sign_flips": False}} | next(kinds))
                if rig.relay.await_traffic(timing.randint(5, 40), 3):
                    return time.sleep(timing.uniform(0, 0.01))
            time.sleep(0.2)
        raise TimeoutError(f"the consortium stands still; see the logs in {rig.folder}")

    faults = ["kill"] * kills + ["drop"] * (kills // DROP_EVERY) + ["crash"] * (crashes if crash_database else 0)
    for fault in rng.sample(faults, len(faults)):
        await_work()
        if fault == "kill":
            victims = rng.choice([rig.replicas, rig.banks])
            rig.kill(rng.choice(list(victims)))
            tally["coordinator kills" if victims is rig.replicas else "bank kills"] += 1
        elif fault == "drop":
            rig.relay.drop()
            tally["drops of all connections"] += 1
        elif crash_database:
            crash_database()
            tally["database crashes"] += 1
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unreachable):
            if not is_busy():
                break
        time.sleep(0.3)
    rig.stop()
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sqlite", action="store_true")
    given = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fedvigil-faults-"))
    with ExitStack() as stack:
        database, crash = "coordinator.db", None
        if not given.sqlite:
            from tests.conftest import Postgres

            server = Postgres()
            stack.callback(shutil.rmtree, server.folder)
            stack.callback(server.stop)
            database, crash = server.new_database(), lambda: (server.stop(), server.start())
        rig = stack.enter_context(Rig(folder, database, replicas=1 if given.sqlite else 2, banks=3))
        tally = torment(rig, given.kills, given.seed, crash, crashes=max(given.kills // 40, 1))
        counts, violations = examine(rig)
    print(json.dumps({**tally, **counts, "violations": violations}, indent=2, ensure_ascii=False))
    if violations:
        raise SystemExit(f"the services' homes and logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
