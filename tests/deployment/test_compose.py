"""The compose files without a container engine: each service's own command and environment, run as processes."""

import os
import re
import shutil
import subprocess
import tomllib
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import polars as pl
import psycopg
import pytest
import yaml
from psycopg import sql

from coordinator.audit.verify import verify_database
from tests.hosted import Hosted, command, free_port, newcomers_environment, write_bank

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
FILES = [ROOT / "docker-compose.yml", ROOT / "deploy" / "bank" / "docker-compose.yml"]


@pytest.mark.parametrize("file", FILES, ids=["example", "bank"])
def test_compose_accepts_the_file(file):
    if not (compose := shutil.which("docker-compose")):
        assert not os.environ.get("CI"), "docker-compose is not installed, and CI must check the files with it"
        pytest.skip("docker-compose is not installed")
    subprocess.run([compose, "-f", file, "config", "--quiet"], check=True)


def test_the_image_gets_every_package_and_owns_every_mount_point():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    copied = {name for line in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.M) for name in line.split()}
    assert {*packages["packages"], "pyproject.toml", "README.md"} <= copied
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    owned = " ".join(re.findall(r"install -d -o fedvigil -m 700 (.*)", DOCKERFILE)).split()
    for service in yaml.safe_load(FILES[0].read_text())["services"].values():
        if "build" in service:
            assert {volume.split(":")[1] for volume in service["volumes"]} <= set(owned)


class Stand(ExitStack):
    """Volumes become folders, and hosts become loopback. A service sees only the volumes that it mounts."""

    def __init__(self, folder, postgres):
        super().__init__()
        self.folder, self.postgres, self.servers = folder, postgres, {}
        self.services = yaml.safe_load(FILES[0].read_text())["services"]
        self.places = {
            "coordinator:8470": f"localhost:{free_port()}",
            "@database/consortium": f"@/consortium?host={postgres.folder}",
            "/example/": f"{ROOT}/deploy/example/",
        }

    def up(self):
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        order = TopologicalSorter(needs)
        order.prepare()
        while ready := order.get_ready():
            for name in ready:
                self.start_database() if name == "database" else self.start(name)
            for name in set(ready) & self.servers.keys():
                self.run(name, [*self.services[name]["healthcheck"]["test"][1:], "--wait", "120"])
            order.done(*ready)

    def start(self, name):
        service = self.services[name]
        if "healthcheck" not in service:
            return self.run(name, service["command"])
        self.services[name]["environment"] = service["environment"] | {
            "FEDVIGIL_PARTICIPANT__API__PORT": str(free_port()),
            "FEDVIGIL_PARTICIPANT__EDITION": "false",
        }
        self.servers[name] = self.enter_context(self.launch(name, service["command"]))
        return self.callback(self.servers[name].kill)

    def run(self, name, words):
        with self.launch(name, words) as process:
            assert process.wait() == 0, self.log(name)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def local(self, name, text):
        volumes = (volume.split(":") for volume in self.services[name]["volumes"])
        mounts = {place: self.folder / volume for volume, place, *_ in volumes}
        for folder in mounts.values():
            folder.mkdir(exist_ok=True)
        places = self.places | mounts
        return re.sub("|".join(map(re.escape, places)), lambda found: str(places[found[0]]), text)

    def launch(self, name, words):
        given = {"FEDVIGIL_HOME": re.search(r"FEDVIGIL_HOME=(\S+)", DOCKERFILE)[1]}
        given |= self.services[name].get("environment", {})
        with (self.folder / f"{name}.log").open("a") as log:
            return subprocess.Popen(
                [self.local(name, word) for word in words],
                env=newcomers_environment() | {key: self.local(name, text) for key, text in given.items()},
                cwd=self.local(name, re.findall(r"WORKDIR (\S+)", DOCKERFILE)[-1]),
                stdout=log,
                stderr=log,
            )

    def start_database(self):
        """What PostgreSQL's image does with its environment, on the tests' own server."""
        given = self.services["database"]["environment"]
        user, self.password = given["POSTGRES_USER"], Path(self.local("database", given["POSTGRES_PASSWORD_FILE"]))
        rules = self.postgres.folder / "data" / "pg_hba.conf"
        rules.write_text(f"local all {user} scram-sha-256\n{rules.read_text()}")
        with psycopg.connect(self.postgres.url("postgres"), autocommit=True) as admin:
            admin.execute(sql.SQL(f"CREATE ROLE {user} LOGIN PASSWORD {{}}").format(self.password.read_text()))
            admin.execute(f"CREATE DATABASE {given['POSTGRES_DB']} OWNER {user}")
            admin.execute("SELECT pg_reload_conf()")


def test_the_example_trains_a_model_and_stops_in_order(tmp_path, postgres):
    with Stand(tmp_path, postgres) as stand:
        stand.services["prepare"]["environment"]["ACCOUNTS"] = "3000"
        stand.up()
        assert "(scorecard): finished" in stand.log("train")
        assert stand.log("train").count("ε = 1.000") == 3
        for server in stand.servers.values():
            server.terminate()
        assert {name: server.wait() for name, server in stand.servers.items()} == dict.fromkeys(stand.servers, 0)
    assert stand.password.read_text() not in "".join(map(stand.log, set(stand.services) - {"database"}))
    assert verify_database(postgres.url("consortium")).faults == []


def test_the_one_bank_example_joins_and_passes_its_check(tmp_path):
    home = write_bank(tmp_path / "bank").folder
    pl.read_csv(home / "data.csv").with_row_index("customer_id").write_csv(home / "transactions.csv")
    settings = FILES[1].with_name("participant.toml").read_text()
    (home / "participant.toml").write_text(settings.replace('"/data/', f'"{home}/'))
    with Hosted(tmp_path, "https") as hosted:
        command("participant", "join", "-", "--home", home, input=hosted.remote.invite("north").code)
        assert "room for 12 more runs" in command("participant", "check", "--home", home).output
