"""The guides, followed as a newcomer would."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from coordinator.settings import CoordinatorSettings
from participant.privacy.policy import Policy
from participant.service.settings import ParticipantSettings
from shared.models.file import ModelFile
from tests.hosted import free_port, newcomers_environment

DOCS = Path(__file__).parents[2] / "docs"


def test_the_consortium_guide_works_word_for_word(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", (DOCS / "consortium.md").read_text(), re.S))
    for port in ("8470", "8471", "8472"):
        script = re.sub(rf"\b{port}\b", str(free_port()), script)
    with (tmp_path / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=newcomers_environment(),
            stdout=output,
            stderr=output,
            process_group=0,
        )
        try:
            shell.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    said = (tmp_path / "output").read_text()
    assert shell.returncode == 0, said
    for words in ("(scorecard): finished", "Approved.", "11 runs at the policy's cap", "Verified: no fault found"):
        assert words in said
    assert 0.9 < ModelFile.parse((tmp_path / "model.json").read_text()).privacy.epsilon <= 1

    logs = [(tmp_path / f"{service}.log").read_text() for service in ("hub", "north", "south")]
    for log in logs:
        entries = [json.loads(line) for line in log.splitlines()]
        assert "stopped" in [entry["message"] for entry in entries]
        assert [entry for entry in entries if entry["level"] == "error"] == []
    assert '"route": "/v1/bank/releases", "status": 200' in logs[0]
    assert not re.search(r"fv_[\w-]{43}|fedvigil-invitation-|PRIVATE KEY", said + "".join(logs))


@pytest.mark.parametrize(
    ("page", "settings"), [("deployment", CoordinatorSettings), ("joining", ParticipantSettings), ("joining", Policy)]
)
def test_every_setting_is_documented(page, settings):
    text = (DOCS / f"{page}.md").read_text()
    assert [name for name in settings.model_fields if not re.search(rf"[`.]{name}[`.]", text)] == []
