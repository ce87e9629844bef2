"""Fixtures that tests in every folder share."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cli():
    """Run the command line in a process of its own."""

    def run(*words, check=True, **options):
        command = [sys.executable, "-P", "-m", "fedvigil", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def consortium(tmp_path):
    """Makes a `tests.consortium.Consortium`, and closes it afterwards."""
    from tests.consortium import Consortium

    with ExitStack() as exits:
        yield lambda *arguments, **options: exits.enter_context(Consortium(tmp_path, *arguments, **options))


def postgres_program(name):
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    found = installed[-1] if installed else shutil.which(name)
    if found is None:
        if os.environ.get("CI"):
            pytest.fail("PostgreSQL is not installed, and CI must test on it")
        pytest.skip("PostgreSQL is not installed")
    return str(found)


class Postgres:
    """A throwaway server that listens only on a socket in its own folder."""

    def __init__(self):
        initdb = postgres_program("initdb")
        self.folder = Path(tempfile.mkdtemp(prefix="fedvigil-pg-"))
        # PostgreSQL will not run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(initdb, "-D", "data", "-U", "fedvigil", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def url(self, database):
        return f"postgresql://fedvigil@/{database}?host={self.folder}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        options = f"-c listen_addresses='' -k {self.folder}"
        self._run(postgres_program("pg_ctl"), "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._run(postgres_program("pg_ctl"), "-D", "data", "-m", "immediate", "-w", "stop")

    def _run(self, *command):
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_location(request, tmp_path):
    """An empty database of each kind."""
    return tmp_path / "coordinator.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
