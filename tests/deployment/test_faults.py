"""A short, seeded run of the fault benchmark, and a full disk."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.faults import torment
from benchmarks.faults_checks import examine
from benchmarks.faults_rig import Rig


def test_two_replicas_and_three_banks_lose_nothing_to_kills_drops_and_a_database_crash(tmp_path, postgres):
    with Rig(tmp_path, postgres.new_database(), replicas=2, banks=3) as rig:
        tally = torment(rig, kills=4, seed=1, crash_database=lambda: (postgres.stop(), postgres.start()), crashes=1)
        counts, violations = examine(rig)
        assert violations == []
        assert min(tally["coordinator kills"], tally["bank kills"], tally["database crashes"]) >= 1
        assert min(counts["releases"], counts["receipts"]) >= 10
        assert all('"/v1/bank/' in (tmp_path / f"{replica}.log").read_text() for replica in rig.replicas)

        with closing(sqlite3.connect(rig.banks["bank-0"].membership.ledger_path)) as ledger, ledger:
            ledger.execute("DELETE FROM releases WHERE sequence = 2")
        assert "bank-0 sent a release" in examine(rig)[1][0]


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(tmp_path):
    """The disk is a small tmpfs, in a namespace that only the scenario's process can see."""
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m small "$0" && exec "$@"', tmp_path]
    if sys.platform != "linux" or subprocess.run([*mounted, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this system lets no test mount a small disk")
    scenario = [sys.executable, "-m", "tests.deployment.full_disk", tmp_path]
    done = subprocess.run([*mounted, *scenario], cwd=Path(__file__).parents[2], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout == b"nothing was lost\n"
