import os
import signal
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster

import fedvigil
from participant.cluster import Cluster
from participant.features import load
from participant.holdings import piles_of, records_of
from participant.privacy.deck import Preparation
from participant.privacy.gate import Gate
from participant.privacy.partitioned import Partitioned, PartitionedSnapshot
from participant.privacy.snapshot import Snapshot
from participant.shelving import is_large, shelve
from participant.tables import Source, from_frame
from participant.work import prepare
from shared.accounting import Cost
from shared.errors import DataError, SettingsError
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.linear import LinearModel
from shared.models.tree import Split, Tree
from shared.models.trees import TreeModel
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.queries.counts import Counts
from shared.queries.newton import Gradient
from shared.queries.trees import LeafSums
from shared.schema import Column, Schema

SCHEMA = Schema(label="fraud", columns=(Column(name="amount"), Column(name="channel", kind="category")))
ENCODER = Encoder(terms=(Slope(input=0, centre=50, spread=30),))
MODEL = LinearModel(inputs=SCHEMA.columns, encoder=ENCODER, weights=(0.5,), intercept=-2)
QUERIES = [Counts(), Gradient(model=MODEL, scales=(1, 1), clip=0.5)]

OTHER_RUNS = [{"model": "logistic"}, {"model": "mlp", "privacy": False}, {"model": "trees"}]


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A table that counts as large, and is read in several batches."""
    for name, small in {"MEMORY_CELLS": 6000, "SMALL_BYTES": 0, "BUFFER_CELLS": 12_000}.items():
        monkeypatch.setattr(f"participant.shelving.{name}", small)
    for module in ("holdings", "shelving"):  # fewer piles are fewer files to read
        monkeypatch.setattr(f"participant.{module}.piles_of", lambda table: piles_of(table) & 0b11100000)
    monkeypatch.setattr("participant.tables.reading.PARQUET_BATCH_ROWS", 1000)
    random = np.random.default_rng(0)
    amount = random.lognormal(4, 1, 6000)
    columns = {"amount": amount, "channel": random.choice(["web", "branch"], 6000)}
    columns |= {"customer": random.integers(0, 900, 6000), "fraud": amount * random.random(6000) > 100}
    pl.DataFrame(columns).write_parquet(tmp_path / "bank.parquet", row_group_size=1000)
    (tmp_path / "shelf").mkdir()
    return Source(path=tmp_path / "bank.parquet")


def sums(snapshot, queries=QUERIES):
    """What the gate adds its noise to, and how often it does so."""
    terms = Terms(run="0" * 16, agreed_schema=SCHEMA, options=RunOptions(), banks=("bank",))
    gate, exact = Gate(snapshot, terms, Cost.on("all", 1.0)), []
    gate._add_noise = lambda values, *settings: exact.append(values)
    for part in ("training", "holdout"):
        gate.sums(part, [(prepare(query, None), 0.01) for query in queries])
    return np.concatenate(exact)


def both_ways(source, folder, unit):
    whole = Snapshot(records_of(load(source, SCHEMA, unit), SCHEMA.columns), b"secret")
    shelf = shelve(source, SCHEMA, unit, folder / "shelf")
    source.path.unlink()  # runs read the checked copy
    assert (shelf.rows, len({pile for pile, _ in shelf.parts})) == (6000, 8)
    return whole, PartitionedSnapshot(shelf.partitioned(SCHEMA.columns), b"secret")


@pytest.mark.parametrize("unit", [None, "customer"])
def test_partitions_give_the_sums_and_the_fingerprint_of_the_whole(source, tmp_path, unit):
    whole, parted = both_ways(source, tmp_path, unit)
    assert parted.fingerprint == whole.fingerprint
    np.testing.assert_allclose(sums(parted), sums(whole), rtol=1e-11)


@pytest.mark.parametrize("unit", [None, "customer"])
@pytest.mark.parametrize("count", [1, 7, 1000])
def test_growing_too_large_for_memory_moves_no_unit_to_another_batch(source, tmp_path, monkeypatch, unit, count):
    monkeypatch.setattr("participant.shelving.PARTITION_CELLS", 1500)  # so that a pile of rows has several
    as_they_are = Preparation(key=None, make=lambda block, draws: block, piece_rows=50)

    def batches(snapshot):
        dealt = snapshot.deck(as_they_are).deal(3, count)
        return [sorted(amount for block in batch for amount in block.values[:, 0]) for batch in dealt]

    whole, parted = map(batches, both_ways(source, tmp_path, unit))
    assert parted == whole
    assert (len(whole), sum(map(len, whole))) == (count, pytest.approx(4800, rel=0.1))


@pytest.mark.parametrize("unit", [None, "customer"])
def test_a_units_pile_is_the_same_in_any_company(unit):
    columns = {"amount": [1.5, None, float("nan"), -0.0] * 50, "channel": ["web", None, "b" * 40, "", "x"] * 40}
    table = load(from_frame(pl.DataFrame(columns | {"fraud": 0, "customer": np.arange(200) % 70})), SCHEMA, unit)
    piles = piles_of(table)
    assert [piles_of(table.take(np.array([row])))[0] for row in range(len(table))] == piles.tolist()
    assert len(set(piles)) > 8


@pytest.mark.parametrize("odd", ["NA", "$5", " 5 ", "5.5"])
def test_a_cell_that_changes_how_a_column_is_parsed_moves_no_other_rows_draws(tmp_path, odd):
    def draws(*extra):
        rows = [f"{amount},c{number},0" for amount in ("NaN", "-0", "7") for number in range(40)]
        (file := tmp_path / "bank.csv").write_text("\n".join(["amount,channel,fraud", *rows, *extra]))
        records = records_of(load(Source(path=file), SCHEMA), SCHEMA.columns)
        return records.piles[:120].tolist(), Snapshot(records, b"secret").held_out[:120].tolist()

    assert draws(f"{odd},web,0") == draws()


def test_very_many_equal_rows_are_not_read_at_once(source, tmp_path, monkeypatch):
    monkeypatch.setattr("participant.shelving.PARTITION_CELLS", 1)
    pl.read_parquet(source.path).with_columns(amount=1.0, channel=pl.lit("web")).write_parquet(source.path)
    partitions = shelve(source, SCHEMA, None, tmp_path / "shelf").partitioned(SCHEMA.columns).partitions
    assert [len(partition.read().labels) for partition in partitions] == [3000, 3000]


def test_margins_that_partitions_keep_between_rounds_do_not_change_their_answers(source, tmp_path):
    whole, parted = both_ways(source, tmp_path, None)
    stumps = [Tree(splits=[Split(0, 0, threshold)], values=[-1, 1]) for threshold in (30, 60, 90)]
    for trees in (stumps[:1], stumps, stumps[1:]):
        model = TreeModel(inputs=SCHEMA.columns, base=-1, trees=trees, typical=(None, None))
        query = LeafSums(model=model, probes=stumps, clip=1)
        np.testing.assert_allclose(sums(parted, [query]), sums(whole, [query]), rtol=1e-9)


def test_kept_margins_are_the_same_to_the_last_bit_however_the_trees_came(source, tmp_path):
    """In memory the parts share what is kept, and streamed they do not."""
    whole, _ = both_ways(source, tmp_path, None)
    trees = [Tree(splits=(), values=[value]) for value in (1e6, 1e-7 / 3, -1e6, 1e-7)]

    def last_answer(*counts):
        for count in counts:
            model = TreeModel(inputs=SCHEMA.columns, base=0, trees=trees[:count], typical=(None, None))
            found = sums(whole, [LeafSums(model=model, probes=[Tree(splits=(), values=[1])], clip=1)])
        return found.tolist()

    assert last_answer(0, 1, 4) == last_answer(0, 2, 4) == last_answer(0, 4)


def test_a_fault_in_a_late_batch_is_named_before_going_online(source, tmp_path):
    frame = pl.read_parquet(source.path)
    frame.with_columns(frame["fraud"].cast(pl.Int8).scatter(5500, 7)).write_parquet(source.path, row_group_size=1000)
    with pytest.raises(DataError, match=r"5501.*'fraud'"):
        shelve(source, SCHEMA, None, tmp_path / "shelf")


@pytest.mark.parametrize("options", [{}, {"processes": True}, *OTHER_RUNS], ids=str)
def test_a_large_bank_trains_beside_a_small_one(source, tmp_path, options):
    frame = pl.read_parquet(source.path)
    assert is_large(source)
    settings = {"label": "fraud", "unit": "customer", "rounds": 4, "editions": "model" not in options, **options}
    settings |= {} if "privacy" in options else {"epsilon": 8}
    result = fedvigil.simulate([source, frame.head(1000)], out=tmp_path / "run", **settings)
    for model in (result.model, *result.bank_models):
        scores = fedvigil.load_model(model).predict_proba(frame)[:, 1]
        assert np.median(scores[frame["fraud"]]) > np.quantile(scores, 0.8)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_cluster_gives_the_same_sums_also_when_a_worker_is_killed(source, tmp_path):
    shelf = shelve(source, SCHEMA, "customer", tmp_path / "shelf")
    local = sums(PartitionedSnapshot(shelf.partitioned(SCHEMA.columns), b"secret"))
    marker = tmp_path / "has-died"
    marker.touch()

    def dying_once(read):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return read()

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as workers,
        closing(Cluster(workers.scheduler_address)) as cluster,
    ):
        cluster.check_sees(tmp_path / "shelf")
        with pytest.raises(SettingsError, match="same path"):
            cluster.check_sees(tmp_path / "elsewhere")
        *first, last = shelf.partitioned(SCHEMA.columns).partitions
        dying = replace(last, read=partial(dying_once, last.read))
        snapshot = PartitionedSnapshot(Partitioned([*first, dying], cluster), b"secret")
        np.testing.assert_array_equal(sums(snapshot), local)
        marker.unlink()
        np.testing.assert_array_equal(sums(snapshot), local)
    assert marker.exists(), "a worker was killed"


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_cluster_with_no_workers_is_refused(tmp_path):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, local_directory=str(tmp_path)) as empty,
        closing(Cluster(empty.scheduler_address)) as cluster,
        pytest.raises(SettingsError, match="no workers"),
    ):
        cluster.check_sees(tmp_path)
