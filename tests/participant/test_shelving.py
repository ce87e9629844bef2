import os
import signal
from contextlib import closing
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster

import fedvigil
from participant.cluster import Cluster
from participant.features import load
from participant.holdings import records_of
from participant.privacy.gate import Gate
from participant.privacy.partitioned import Partitioned, PartitionedSnapshot
from participant.privacy.snapshot import Snapshot
from participant.shelving import is_large, shelve
from participant.tables import Source
from participant.work import prepare
from shared.accounting import Cost
from shared.errors import DataError
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.linear import LinearModel
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.queries.counts import Counts
from shared.queries.newton import Gradient
from shared.schema import Column, Schema

SCHEMA = Schema(label="fraud", columns=(Column(name="amount"), Column(name="channel", kind="category")))
ENCODER = Encoder(terms=(Slope(input=0, centre=50, spread=30),))
MODEL = LinearModel(inputs=SCHEMA.columns, encoder=ENCODER, weights=(0.5,), intercept=-2)
QUERIES = [Counts(), Gradient(model=MODEL, scales=(1, 1), clip=0.5)]


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A table that counts as large, and is read in several batches."""
    for name, small in {"MEMORY_CELLS": 6000, "SMALL_BYTES": 0, "BUFFER_CELLS": 10_000, "PARTITIONS": 8}.items():
        monkeypatch.setattr(f"participant.shelving.{name}", small)
    monkeypatch.setattr("participant.tables.reading.PARQUET_BATCH_ROWS", 1000)
    random = np.random.default_rng(0)
    amount = random.lognormal(4, 1, 6000)
    columns = {"amount": amount, "channel": random.choice(["web", "branch"], 6000)}
    columns |= {"customer": random.integers(0, 900, 6000), "fraud": amount * random.random(6000) > 100}
    pl.DataFrame(columns).write_parquet(tmp_path / "bank.parquet", row_group_size=1000)
    (tmp_path / "shelf").mkdir()
    return Source(path=tmp_path / "bank.parquet")


def sums(snapshot):
    """What the gate adds its noise to, and how often it does so."""
    terms = Terms(run="0" * 16, agreed_schema=SCHEMA, options=RunOptions(), banks=("bank",))
    gate, exact = Gate(snapshot, terms, Cost.on("all", 1.0)), []
    gate._add_noise = lambda values, *settings: exact.append(values)
    for query in QUERIES:
        for part in ("training", "holdout"):
            gate.sum(prepare(query, None), part, 0.01)
    return np.array(exact)


@pytest.mark.parametrize("unit", [None, "customer"])
def test_partitions_give_the_sums_and_the_fingerprint_of_the_whole(source, tmp_path, unit):
    whole = Snapshot(records_of(load(source, SCHEMA, unit), SCHEMA.columns), b"secret")
    shelf = shelve(source, SCHEMA, unit, tmp_path / "shelf")
    source.path.unlink()  # runs read the checked copy
    parted = PartitionedSnapshot(shelf.partitioned(SCHEMA.columns), b"secret")
    assert (shelf.rows, len(shelf.folders)) == (6000, 8)
    assert parted.fingerprint == whole.fingerprint
    np.testing.assert_allclose(sums(parted), sums(whole), rtol=1e-11)


def test_a_fault_in_a_late_batch_is_named_before_going_online(source, tmp_path):
    frame = pl.read_parquet(source.path)
    frame.with_columns(frame["fraud"].cast(pl.Int8).scatter(5500, 7)).write_parquet(source.path, row_group_size=1000)
    with pytest.raises(DataError, match=r"5501.*'fraud'"):
        shelve(source, SCHEMA, None, tmp_path / "shelf")


@pytest.mark.parametrize("options", [{}, {"model": "logistic", "editions": False}, {"processes": True}], ids=str)
def test_a_large_bank_trains_beside_a_small_one(source, tmp_path, options):
    frame = pl.read_parquet(source.path)
    assert is_large(source)
    settings = {"label": "fraud", "unit": "customer", "epsilon": 8, "rounds": 4, **options}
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

    def dying_once(partition):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition()

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as workers,
        closing(Cluster(workers.scheduler_address)) as cluster,
    ):
        *first, last = shelf.partitioned(SCHEMA.columns).partitions
        snapshot = PartitionedSnapshot(Partitioned([*first, partial(dying_once, last)], cluster), b"secret")
        np.testing.assert_array_equal(sums(snapshot), local)
        marker.unlink()
        np.testing.assert_array_equal(sums(snapshot), local)
    assert marker.exists(), "a worker was killed"
