"""Invented banks, each with a raw transaction log and a list of accounts of which some launder money."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from fedvigil.simulator.synthetic_behaviour import CASH, DAYS, HONEST_EVENTS, PATTERNS, SEGMENTS, THRESHOLD, act
from participant.tables import Source
from participant.tables.schema_file import write_schema
from participant.tables.source import as_source
from shared.arrays import Floats
from shared.recipe import Recipe
from shared.schema import Column, Schema

AS_OF = date(2025, 3, 2)
LABEL = "laundering"
UNCAUGHT = 0.08  # share of launderers whom their bank has labelled as honest
_SOURCE = f"""path = "transactions.parquet"

[log]
direction = "direction"
as_of = {AS_OF}
accounts = {{ path = "accounts.csv" }}
"""


@dataclass(frozen=True)
class InventedBanks:
    schema: Schema
    banks: tuple[Source, ...]
    held_back: Source  # other accounts, with every pattern in equal parts, to judge a model on


def write_consortium(folder: Path, banks: int = 5, accounts: int = 120_000, seed: int = 0) -> InventedBanks:
    """`accounts` are shared out unevenly among the banks, and an eighth as many again are held back.

    The folder gets `schema.json`, and `bank_1/bank_1.toml`, ... and `held_back/held_back.toml` beside their data.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(np.geomspace(1, 2.6, banks))
    sources = []
    for index, size in enumerate(sizes / sizes.sum()):
        # Each bank has a pattern that it sees most, and its own mix of customers.
        patterns = np.full(len(PATTERNS), 0.15 / len(PATTERNS))
        patterns[index % len(PATTERNS)] += 0.85
        segments = rng.dirichlet([11, 3, 4, 3])
        tables = _bank(max(1, round(accounts * size)), segments, patterns, rng.uniform(0.025, 0.045), rng)
        sources.append(_write(folder / f"bank_{index + 1}", *tables))
    evenly = np.full(len(PATTERNS), 1 / len(PATTERNS))
    held_back = _bank(max(1, accounts // 8), np.array([11, 3, 4, 3]) / 21, evenly, 0.03, rng)
    write_schema(agreed_schema(), folder / "schema.json")
    return InventedBanks(agreed_schema(), tuple(sources), _write(folder / "held_back", *held_back))


def agreed_schema() -> Schema:
    meaning = "The bank filed a suspicious activity report on the account."
    schema = Schema.from_recipe(Recipe(history=DAYS, threshold=THRESHOLD), LABEL, meaning)
    segment = Column(name="segment", kind="category", categories=tuple(SEGMENTS))
    return schema.model_copy(update={"columns": (*schema.columns, segment)})


def _bank(
    count: int, segments: Floats, patterns: Floats, rate: float, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    segment = rng.choice(len(SEGMENTS), count, p=segments)
    launders = rng.random(count) < rate
    pattern = rng.choice(len(PATTERNS), count, p=patterns)
    means = rng.lognormal(0, 0.45, count)
    # An account opened for laundering has little of an ordinary life.
    pace = rng.lognormal(0, 0.6, count) * np.where(launders & (rng.random(count) < 0.5), 0.3, 1)
    steady = np.ones(count)
    habits = [(segment == index, habit, pace) for index, own in enumerate(SEGMENTS.values()) for habit in own]
    habits += [(rng.random(count) < share, habit, steady) for share, habit in HONEST_EVENTS]
    for index, own in enumerate(PATTERNS.values()):
        habits += [(launders & (pattern == index), habit, steady) for habit in own]
    made = pl.concat(act(habit, np.flatnonzero(who), means, speed, rng) for who, habit, speed in habits)
    first_number = int(rng.integers(10, 90)) * 10**6
    start = datetime.combine(AS_OF - timedelta(DAYS), time())
    log = (
        made.filter(pl.col("second") < DAYS * 86400)
        .sort("second", maintain_order=True)
        .select(
            time=pl.lit(start) + pl.duration(seconds=pl.col("second").cast(pl.Int64)),
            account=pl.col("account") + first_number,
            counterparty=pl.col("counterparty").replace(CASH, None),
            direction=pl.when("inflow").then(pl.lit("in")).otherwise(pl.lit("out")),
            amount="amount",
        )
    )
    accounts = {
        "account": np.arange(count) + first_number,
        "segment": pl.Series(list(SEGMENTS)).gather(segment),
        LABEL: (launders & (rng.random(count) > UNCAUGHT)).astype(np.int8),
    }
    return log, pl.DataFrame(accounts)


def _write(folder: Path, log: pl.DataFrame, accounts: pl.DataFrame) -> Source:
    folder.mkdir(parents=True, exist_ok=True)
    log.write_parquet(folder / "transactions.parquet", compression="lz4")
    accounts.write_csv(folder / "accounts.csv")
    described = folder / f"{folder.name}.toml"
    described.write_text(_SOURCE, encoding="utf-8")
    return as_source(described)
