"""Whole runs of five bank processes, beside Flower's fastest mode."""

import socket
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.speed.measuring import FEDVIGIL, Bench, Command, generated_table, peak_memory, seconds, show
from benchmarks.splits import load_split

BANKS = 5
FLOWER = Path(__file__).with_name("peers") / "flower_federation.py"
FEW_ROUNDS, MANY_ROUNDS = 10, 210


def measure(bench: Bench) -> None:
    if bench.data:
        split = load_split(bench.data, "card_fraud", 0, BANKS)
        tables = [table.rename({split.label: "fraud"}) for table in split.banks]
    else:
        tables = [generated_table(15_000 * number, seed=number) for number in range(1, BANKS + 1)]
    files = _write(bench.folder / "full", tables)
    tiny = _write(bench.folder / "tiny", [generated_table(20, 1, seed) for seed in range(BANKS)])
    out = bench.folder / "run"

    def ours(banks: list[Path], *options: object) -> Command:
        return (*FEDVIGIL, "simulate", *banks, "--label", "fraud", "--out", out, "--no-editions", *options)

    def our_seconds(banks: list[Path], *options: object) -> float:
        return seconds(ours(banks, *options), until=out / "model.json")

    def flower_seconds(banks: list[Path], rounds: int) -> float:
        return seconds(*_flower(bench, banks, rounds), until=bench.folder / "flower.npy")

    def per_round(trial: partial[float]) -> float:
        return (trial(MANY_ROUNDS) - trial(FEW_ROUNDS)) / (MANY_ROUNDS - FEW_ROUNDS) * 1000

    launches = [partial(our_seconds, files, "--processes"), partial(our_seconds, files)]
    empties = [partial(per_round, partial(our_seconds, tiny, "--processes", "--rounds"))]
    if bench.peers:
        launches.append(partial(flower_seconds, files, 20))
        empties.append(partial(per_round, partial(flower_seconds, tiny)))

    processes, one_process, *peer = bench.side_by_side(*launches)
    _compare("Launch to model, five bank processes", processes, peer, "s")
    _compare("Launch to model, one process", one_process, peer, "s")
    empty, *peer = bench.side_by_side(*empties)
    _compare("An empty round, five bank processes", empty, peer, "ms")

    peaks = peak_memory(ours(files, "--processes"))
    simulator, coordinator, banks = peaks[0], peaks[-BANKS - 1], peaks[-BANKS:]
    show("Peak memory, coordinator", coordinator, "MiB")
    show("Peak memory, largest bank", max(banks), "MiB")
    show("Peak memory, the simulator, which reads the files", simulator, "MiB")
    if bench.peers:
        server, *banks = peak_memory(*_flower(bench, files, 20))[: BANKS + 1]
        show("Peak memory, Flower's server", server, "MiB")
        show("Peak memory, Flower's largest bank", max(banks), "MiB")


def _write(folder: Path, tables: list[pl.DataFrame]) -> list[Path]:
    folder.mkdir()
    files = [folder / f"bank_{number}.csv" for number in range(len(tables))]
    for table, file in zip(tables, files, strict=True):
        table.write_csv(file)
    return files


def _flower(bench: Bench, files: list[Path], rounds: int) -> list[Command]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    offline = ("env", "FLWR_TELEMETRY_ENABLED=0", "FLWR_DISABLE_UPDATE_CHECK=1", "OPENBLAS_NUM_THREADS=1")
    program = (*offline, bench.peers, FLOWER)
    server = (*program, "server", port, rounds, len(files), bench.folder / "flower.npy")
    return [server, *((*program, "bank", port, file, "fraud") for file in files)]


def _compare(what: str, ours: float, peer: list[float], unit: str) -> None:
    show(what, ours, unit, f"Flower {peer[0]:.3g} {unit}: {ours / peer[0]:.2f} × its time" if peer else "")
