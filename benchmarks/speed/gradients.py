"""Private rows a second through the real query and gate, on one thread, beside Opacus's defaults."""

import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.measuring import Bench, generated_table, show
from participant.privacy.gate import Gate
from participant.privacy.snapshot import Records, Snapshot
from participant.work import perform
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.flat import Network
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.protocol.train import Train
from shared.queries.counts import ReleasedCounts
from shared.schema import Column, Schema

ROWS, FEATURES, EPOCHS = 250_000, 30, 3
OPACUS = Path(__file__).with_name("peers") / "opacus_training.py"


def measure(bench: Bench) -> None:
    table = generated_table(ROWS, FEATURES)
    schema = Schema(label="fraud", columns=tuple(Column(name=name) for name in table.drop("fraud").columns))
    terms = Terms(run="0" * 16, agreed_schema=schema, options=RunOptions(), banks=("bank",))
    snapshot = Snapshot(Records(table.drop("fraud").to_numpy(), table["fraud"].to_numpy() == 1), b"secret")
    rows = int((~snapshot.held_out).sum())
    encoder = Encoder(terms=tuple(Slope(input=place, centre=0, spread=1) for place in range(FEATURES)))

    def ours(hidden: tuple[int, ...] | None, batches: int) -> float:
        parameters = np.random.default_rng(0).normal(0, 0.1, Network(FEATURES, hidden or ()).size)
        steps = {"first_epoch": 0, "epochs": EPOCHS, "batches": batches, "learning_rate": 0.1, "stride": 1.0}
        model = {"inputs": schema.columns, "encoder": encoder, "hidden": hidden, "parameters": parameters}
        work = Train.model_validate(model | steps | {"clip": 1.0, "mu2": 0.01})
        started = time.perf_counter()
        perform(work, Gate(snapshot, terms, work.cost(terms)), terms, ReleasedCounts(ROWS, 0, 0))
        return rows * EPOCHS / (time.perf_counter() - started)

    def opacus(name: str) -> float:
        return float(subprocess.run([str(bench.peers), OPACUS, name], capture_output=True, check=True).stdout)

    with threadpool_limits(1):
        for name, hidden in {"logistic": None, "mlp": (64, 32)}.items():
            peer = opacus(name) if bench.peers else None  # already the best of three epochs
            sizes = {"one batch": 1, "batches of 8,000": rows // 8000, "batches of 256": rows // 256}
            rates = bench.side_by_side(*(partial(ours, hidden, batches) for batches in sizes.values()))
            for size, rate in zip(sizes, rates, strict=True):
                show(f"{name}, {size}", rate, "rows/s", f"Opacus {peer:,.0f}: {rate / peer:.1f} ×" if peer else "")
