"""Every command that trains or checks, on a small and a large table, from the command line and from Python."""

import time
from functools import partial

import fedvigil
from benchmarks.speed.measuring import FEDVIGIL, Bench, generated_table, seconds, show

RUNS = {
    "scorecard": (),
    "scorecard, masked": ("--secure-aggregation",),
    "logistic": ("--model", "logistic"),
    "mlp": ("--model", "mlp"),
    "trees": ("--model", "trees"),
}


def measure(bench: Bench) -> None:
    def command(what: str, *words: object) -> None:
        show(what, seconds((*FEDVIGIL, *words)), "s")

    show("fedvigil --help", *bench.side_by_side(partial(seconds, (*FEDVIGIL, "--help"))), "s")
    out = bench.folder / "run"
    command("fedvigil demo", "demo", "--out", out)
    for rows, features in ((5000, 10), (500_000, 20)):
        size, table, file = f"{rows:,} × {features}", generated_table(rows, features), bench.folder / "table.csv"
        table.write_csv(file)
        simulate = ("simulate", file, "--label", "fraud", "--banks", 5, "--out", out)
        for name, options in RUNS.items():
            command(f"simulate {size}, {name}", *simulate, "--no-editions", *options)
        command(f"simulate {size}, scorecard with bank editions and reports", *simulate)
        command(f"audit verify of that run, {size}", "audit", "verify", out / "coordinator.db")
        command(f"schema of {size}", "schema", file, "--label", "fraud")

        def from_python(table: object = table) -> float:
            started = time.perf_counter()
            fedvigil.simulate(table, label="fraud", banks=5, out=out, editions=False)
            return time.perf_counter() - started

        show(f"fedvigil.simulate in a running Python, {size}", *bench.side_by_side(from_python), "s")
