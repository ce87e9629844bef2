"""The participant as a process, driven through its local API and its commands."""

import json
import subprocess
import sys
import threading

import httpx
import pytest

from participant.service.models import Models
from participant.service.readiness import check_data
from shared.errors import DataError, SettingsError, Unreachable
from shared.models.file import ModelFile
from tests.hosted import Hosted, command, eventually, write_bank


def test_a_banks_day_from_approval_to_scoring_to_revocation(tmp_path):
    with Hosted(tmp_path) as hosted:
        home = hosted.join("north", settings="stream = true", policy="require_approval = true")
        words = [sys.executable, "-P", "-m", "fedvigil", "participant", "serve", "--home", home.folder]
        service = hosted.enter_context(subprocess.Popen(words, stderr=subprocess.PIPE, text=True))
        hosted.callback(service.kill)
        api = hosted.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{home.settings.api.port}", trust_env=False))

        def participant(*words, **options):
            return command("participant", *words, "--home", home.folder, **options).output

        def call(method, path, token="local.token", **request):
            headers = {"Authorization": f"Bearer {(home.folder / token).read_text()}"} if token else {}
            return api.request(method, path, headers=headers, **request)

        participant("health", "--wait", 120)
        assert "3,000 rows" in participant("check")
        assert len(list(home.settings.shelf.iterdir())) == 1
        for path, methods in call("GET", "/openapi.json").json()["paths"].items():
            for method in methods if path.startswith("/v1") else ():
                assert call(method, path, None).status_code == 401
                assert (call(method, path, "scoring.token").status_code == 401) != path.startswith("/v1/score")

        unwanted, wanted = hosted.start(epsilon=1), hosted.start()
        eventually(lambda: len(call("GET", "/v1/approvals").json()) == 2)
        assert "ε ≤ 0.5 at δ = 1e-06 for each row" in participant("offers")
        other_terms = {"terms_hash": "0" * 64, "approved": True}
        assert call("POST", f"/v1/approvals/{wanted}", json=other_terms).status_code == 409
        assert "Aborted" in participant("approve", wanted, input="n\n")
        participant("decline", unwanted)
        assert "turned the run down" in hosted.remote.wait(unwanted).banks[0].reason
        assert call("GET", "/v1/ledger").json() == []
        participant("approve", wanted, input="y\n")
        view = hosted.remote.wait(wanted)
        assert call("GET", "/v1/budget").json()["epsilon_spent"] == pytest.approx(view.privacy.epsilon)
        eventually(lambda: "-edition" in participant("models"))
        assert len(call("GET", "/v1/ledger").json()) == len(call("GET", "/v1/receipts").json()) - 1 == view.round + 1

        row = {"row": {"amount": 3.0, "night_share": 3.0, "noise": 0.0}}
        assert call("POST", "/v1/score", "scoring.token", json=row).status_code == 409
        participant("adopt", edition := f"{wanted}-v{view.published_version}-edition")
        scored = call("POST", "/v1/score", "scoring.token", json=row).json()
        assert (scored["version"], scored["score"] > 0.5) == (edition, True)

        command("run", "promote", wanted, 1, "--reason", "roll back", "--credential", hosted.credential)
        assert f"current model is {wanted}-v1." in participant("models", "--fetch")

        hosted.remote.revoke("north", "unpaid fees")
        hosted.app.state.changes.close()  # ends the poll that is waiting
        assert "was revoked" in eventually(lambda: call("GET", "/v1/status").json()["problem"])
        assert call("POST", "/v1/score", "scoring.token", json=row).json() == scored
        with pytest.raises(Unreachable, match="is not ready"):
            participant("health")
        service.terminate()
        assert "goes on scoring" in service.communicate()[1]
        assert list(home.settings.shelf.iterdir()) == []
        with pytest.raises(Unreachable, match="nothing answers"):
            participant("health")


def test_a_refusal_stops_a_bank_that_scores_nothing(tmp_path):
    with Hosted(tmp_path) as hosted:
        home = hosted.join("north")
        hosted.remote.revoke("north", "unpaid fees")
        words = [sys.executable, "-P", "-m", "fedvigil", "participant", "serve", "--home", home.folder]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, "was revoked" in done.stderr.splitlines()[-1]) == (1, True)


@pytest.mark.parametrize(
    "content", ["amount,night_share,noise,fraud\n", "amount,night_share,noise,fraud\n1,2,3,maybe\n"]
)
def test_a_bank_with_bad_data_never_goes_online(tmp_path, content):
    with Hosted(tmp_path) as hosted:
        home = write_bank(tmp_path / "north", settings='invitation = "code"')
        (home.folder / "code").write_text(hosted.remote.invite("north").code)
        (home.folder / "data.csv").write_text(content)
        with pytest.raises(DataError):
            home.serve()
        with pytest.raises(DataError):
            list(home.check())
        assert "/v1/bank/" not in hosted.call(hosted.token, "GET", "/metrics").text


def test_check_names_what_the_bank_could_not_offer(tmp_path):
    home = write_bank(tmp_path, policy='columns = ["Amount", "noise"]')
    (tmp_path / "data.csv").write_text("amount,night_share,fraud\n1,2,0\n")
    warnings = " ".join(check_data(home.settings, tmp_path / "unused").warnings(home.settings.policy))
    for words in ("lacks ['noise']", "withholds ['night_share']", "No row is labelled as fraud"):
        assert words in warnings
    with pytest.raises(SettingsError, match="ammount"):
        check_data(write_bank(tmp_path, policy='columns = ["ammount"]').settings, tmp_path / "unused")


def test_neither_a_slow_nor_a_broken_edition_reaches_the_loop(tmp_path, monkeypatch, caplog):
    may_fail = threading.Event()

    def build(*_):
        may_fail.wait()
        raise ZeroDivisionError("caused by a record")

    monkeypatch.setattr(Models, "_build", build)
    with Hosted(tmp_path) as hosted:
        home = hosted.join("north")
        text = hosted.remote.model_file(hosted.finish(hosted.start(), home).id)
    models = Models(home.folder, "north", home.settings, None, None)
    models.start()
    models.keep(ModelFile.parse(text), text)
    may_fail.set()
    eventually(lambda: "could not be built" in caplog.text)
    assert json.loads((home.folder / "models" / f"{models.versions.names()[0]}.json").read_text()) == json.loads(text)
