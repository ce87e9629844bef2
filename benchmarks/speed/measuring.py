"""Time commands, and watch their memory."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from shared.arrays import sigmoid

Command = Sequence[object]
FEDVIGIL = (sys.executable, "-P", "-m", "fedvigil")


@dataclass(frozen=True)
class Bench:
    folder: Path
    data: Path | None
    peers: Path | None
    repeats: int

    def side_by_side(self, *trials: Callable[[], float]) -> list[float]:
        """Each trial's median. They take turns, so that a machine that drifts treats them alike."""
        results = [[trial() for trial in trials] for _ in range(self.repeats)]
        return [statistics.median(column) for column in zip(*results, strict=True)]


def show(what: str, value: float, unit: str, remark: str = "") -> None:
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(f"  {what:<62}{figure:>12} {unit:<7}{remark}", flush=True)


def generated_table(rows: int, features: int = 30, seed: int = 0) -> pl.DataFrame:
    """Heavy-tailed numbers, a few of which make a rare `fraud` more likely."""
    random = np.random.default_rng(seed)
    values = random.standard_t(5, (features, rows)).round(5)
    fraud = random.random(rows) < sigmoid(1.5 * values[:3].sum(axis=0) - 10)
    return pl.DataFrame({f"x{place}": column for place, column in enumerate(values)} | {"fraud": fraud.astype(np.int8)})


def _start(commands: Sequence[Command]) -> list[subprocess.Popen[bytes]]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return [subprocess.Popen(list(map(str, command)), **quiet) for command in commands]  # type: ignore[call-overload]


def _check(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)


def seconds(*commands: Command, until: Path | None = None) -> float:
    """From launching all the commands until the file exists, or else until they have ended."""
    if until:
        until.unlink(missing_ok=True)
    started, processes = time.perf_counter(), _start(commands)
    while until and not until.exists() and processes[0].poll() is None:
        time.sleep(0.005)
    if not until:
        _check(processes)
    elapsed = time.perf_counter() - started
    _check(processes)
    return elapsed


def peak_memory(*commands: Command) -> list[float]:
    """The highest resident MiB of each process that the commands start, oldest first. Linux only."""
    processes = _start(commands)
    peaks: dict[int, float] = {}
    while any(process.poll() is None for process in processes):
        family = [process.pid for process in processes]
        for pid in family:
            with suppress(OSError, IndexError):  # it has just ended
                home = Path(f"/proc/{pid}")
                family += [int(child) for task in home.glob("task/*/children") for child in task.read_text().split()]
                peaks[pid] = int((home / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        time.sleep(0.02)
    _check(processes)
    return list(peaks.values())
