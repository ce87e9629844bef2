"""`fedvigil audit`, on what a simulation leaves behind."""

import json
import signal
import subprocess
import sys
from contextlib import closing

import httpx
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import fedvigil
from fedvigil.cli.audit import app
from fedvigil.terminal import printable
from shared.errors import SettingsError
from tests.coordinator.audit.eventful import Copy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    amounts = np.random.default_rng(0).normal(size=(3, 2000))
    banks = {name: pl.DataFrame({"amount": own, "fraud": own > 1}) for name, own in zip("abc", amounts, strict=True)}
    out = tmp_path_factory.mktemp("simulation")
    fedvigil.simulate(banks, label="fraud", out=out, rounds=2, editions=False)
    return out


def audit(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_a_simulation_verifies_with_its_key_and_either_form_of_receipts(folder, tmp_path):
    ledger, exported = folder / "participants/a/ledger.db", tmp_path / "receipts.jsonl"
    exported.write_text(audit("receipts", folder / "participants/b/ledger.db").stdout)
    evidence = "--key", folder / "coordinator.key", "--receipts", ledger, "--receipts", exported
    done = audit("verify", folder / "coordinator.db", *evidence, "--json")
    verdict = json.loads(done.stdout)
    assert (done.exit_code, verdict["ok"], verdict["is_key_pinned"]) == (0, True, True)
    assert verdict["checked"]["receipts"] == 2 * len(exported.read_text().splitlines()) > 0
    assert "bit for bit" in audit("verify", folder / "coordinator.db", "--key", verdict["key"]).stdout
    assert audit("verify", folder / "coordinator.db", "--key", "0" * 64).exit_code == 1


def test_a_fault_is_named_and_the_exit_status_says_so(folder, tmp_path, cli):
    with closing(Copy(folder / "coordinator.db", tmp_path / "copy.db")) as copy:
        copy.one("UPDATE audit_events SET actor = 'someone' WHERE sequence = 7")
    done = cli("audit", "verify", copy.path, check=False)
    assert done.returncode == 1
    assert done.stdout.startswith("FAILED: audit_events, event 7: it was changed")


def test_the_log_is_filtered_and_printed(folder):
    lines = audit("log", folder / "coordinator.db", "--bank", "b", "--since", "2020-01-01").stdout.splitlines()
    assert len(lines) > 5
    assert all('bank="b"' in line for line in lines)
    sheet = pl.read_csv(audit("log", folder / "coordinator.db", "--table", "epsilon").stdout_bytes)
    assert sheet["bank"].to_list() == ["a", "b", "c"]
    assert sheet["epsilon"].max() <= 1
    assert printable("a\x1b[2J\u202eé") == r"a\x1b[2J\u202eé"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("verify", "coordinator.db", "--key", "model.json"), "64 hex digits"),
        (("verify", "coordinator.db", "--receipts", "model.json"), "neither a ledger"),
        (("log", "coordinator.db", "--since", "yesterday"), "--since"),
        (("log", "coordinator.db", "--table", "versions", "--format", "text"), "only events"),
        (("dashboard", "participants"), "has no coordinator.db"),
    ],
)
def test_bad_input_is_explained(folder, monkeypatch, words, message):
    monkeypatch.chdir(folder)
    with pytest.raises(SettingsError, match=message):
        audit(*words)


def test_the_dashboard_of_a_simulation_is_behind_its_login(folder):
    command, token = [sys.executable, "-P", "-m", "fedvigil", "audit", "dashboard", folder], folder / "operator.token"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = server.stdout.readline() + server.stdout.readline()
            assert token.read_text() not in said
            with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
                login = client.get(said.split()[1])
                assert login.url.path == "/dashboard/login"
                assert "finished" in client.post(login.url, data={"token": token.read_text()}).text
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
