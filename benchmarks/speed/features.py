"""`fedvigil features`, from launch to the finished file."""

import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.measuring import FEDVIGIL, Bench, Command, peak_memory, seconds, show

START, DAYS = date(2025, 1, 1), 90
ROWS_PER_ACCOUNT = 50
PART_ROWS = 1_000_000
ACCOUNT_COLUMNS = ("account", "counterparty")


def generated_log(rows: int, accounts: int, seed: int = 0) -> pl.DataFrame:
    """In no order, and all within the default history. Some accounts are far busier, and each has its regulars."""
    random = np.random.default_rng(seed)
    account = (accounts * random.random(rows) ** 2).astype(np.int64)
    counterparty = (account * 7919 + random.zipf(1.5, rows) % accounts) % accounts
    return pl.select(
        time=pl.lit(START).cast(pl.Datetime) + pl.duration(seconds=pl.Series(random.integers(DAYS * 86400, size=rows))),
        account=pl.Series(account + 10**9),
        counterparty=pl.Series(counterparty + 10**9).set(pl.Series(random.random(rows) < 0.05), None),
        direction=pl.Series(["in", "out"]).gather(random.integers(2, size=rows)),
        amount=pl.Series(random.lognormal(4, 2, rows).round(2)),
    )


def with_text_accounts(log: pl.DataFrame) -> pl.DataFrame:
    """As long as an IBAN."""
    return log.with_columns(("DE8937040044" + pl.col(name).cast(pl.String)).alias(name) for name in ACCOUNT_COLUMNS)


def measure(bench: Bench) -> None:
    for rows in (10_000, 500_000, 5_000_000):
        log = generated_log(rows, rows // ROWS_PER_ACCOUNT)
        log.write_parquet(numbered := bench.folder / "numbered.parquet")
        log = with_text_accounts(log)
        log.write_parquet(named := bench.folder / "named.parquet")
        log.write_csv(text := bench.folder / "named.csv")
        cases = {
            "per account, Parquet, account numbers": _command(bench, numbered, "account"),
            "per account, Parquet, IBANs": _command(bench, named, "account"),
            "per account, Parquet, IBANs, transfers": _command(bench, named, "account", "--amounts=transfers"),
            "per account, CSV, IBANs": _command(bench, text, "account"),
            "per transaction, Parquet, IBANs": _command(bench, named, "transaction"),
        }
        times = bench.side_by_side(*(partial(seconds, command) for command in cases.values()))
        for case, elapsed in zip(cases, times, strict=True):
            show(f"{rows:,} rows, {case}", rows / elapsed, "rows/s", f"{elapsed:.2f} s")


def many_transactions(bench: Bench) -> None:
    for rows in (5_000_000, 50_000_000):
        (folder := bench.folder / str(rows)).mkdir()
        for part in range(rows // PART_ROWS):
            log = with_text_accounts(generated_log(PART_ROWS, rows // ROWS_PER_ACCOUNT, part))
            log.write_parquet(folder / f"{part:03}.parquet", compression="lz4")
        for per in ("account", "transaction"):
            started = time.perf_counter()
            peaks = peak_memory(_command(bench, folder, per))
            show(f"Features per {per}, {rows:,} transactions", time.perf_counter() - started, "s")
            show("  its peak memory", peaks[0], "MiB")


def _command(bench: Bench, log: Path, per: str, way: str = "--direction=direction") -> Command:
    as_of, out = START + timedelta(DAYS), bench.folder / "features.parquet"
    return (*FEDVIGIL, "features", log, way, "--per", per, "--as-of", as_of, "--out", out)
