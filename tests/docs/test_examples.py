"""Every fenced block of the manual is run, loaded, or listed in `NOT_RUN` with its reason.

A page is followed from the top, in bash, with only the port numbers changed. It starts in an empty folder, unless it
says that its examples "go on from" another page: it then has that page's files, variables and running services.
A TOML block is saved under the name that the text last gave.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import tomllib
from contextlib import suppress
from functools import cache

import pytest

from coordinator.settings import CoordinatorSettings
from fedvigil.simulator.setup import sort_out
from participant.service.settings import ParticipantSettings
from participant.tables.source import Source
from shared.models.file import ModelFile
from shared.models.tree import Tree
from shared.schema import Schema
from tests.docs.manual import PAGES, blocks_of, text_of
from tests.hosted import free_port, newcomers_environment, write_bank

# By page, and how the block starts.
NOT_RUN = {
    ("README.md", "make demo"): "It installs, and starts this suite. .ci/run runs both targets.",
    ("architecture.md", "coordinator "): "It is a diagram.",
    ("audit.md", "FAILED"): "It is output.",
    ("benchmarks.md", "make bench"): "It installs the peers, and needs a quiet machine for minutes.",
    ("deployment.md", "docker compose up"): "It needs a Docker engine. test_compose.py runs its services as processes.",
    ("deployment.md", "docker build"): "It needs a Docker engine. test_compose.py joins with the same settings.",
    ("detection.md", "python -m benchmarks.detection"): "It needs the public data sets.",
    ("privacy.md", "python -m benchmarks.privacy_audit"): "It makes 270,000 releases. test_audit.py makes fewer.",
    ("robustness.md", "python -m benchmarks.robustness"): "It needs the public data sets.",
}

# A command can succeed and still not do what its page says.
PRINTS = {
    "README.md": ["Each bank's own edition", "Open http://127.0.0.1:"],
    "api.md": ["The local API now scores with", "'score': "],
    "audit.md": ["Verified: no fault found", "north"],
    "consortium.md": ["Approved.", "(scorecard): finished", "11 runs at the policy's cap", "is cancelled"],
    "joining.md": ["current model is", "Turned down."],
    "quick-start.md": ["Poisoner: bank-1. Caught: bank-1.", "Verified: no fault found"],
    "review.md": ["version 1 (round", "should stay within", "is cancelled"],
}

STOP = "kill $(jobs -p)"
PRELUDE = """
serve_briefly() {
  "$@" > served &
  until grep -qs Ctrl-C served; do kill -0 $!; sleep 0.1; done
  cat served
  kill $!
}
"""


def load_participant_settings(given):
    """A block may show only some of them."""
    policy = {"population": "retail"} | given.get("policy", {})
    return ParticipantSettings.model_validate({"data": "data.csv"} | given | {"policy": policy})


LOADERS = {
    "cases.toml": Source.model_validate,
    "coordinator.toml": CoordinatorSettings.model_validate,
    "log.toml": Source.model_validate,
    "participant.toml": load_participant_settings,
    "run.toml": sort_out,
    "schema.json": Schema.model_validate,
    "trees": Tree.model_validate,
}
PARSERS = {"toml": tomllib.loads, "json": json.loads}

BLOCKS = [block for page in PAGES for block in blocks_of(page)]
EXEMPT = {key: [block for block in BLOCKS if block.page == key[0] and block.text.startswith(key[1])] for key in NOT_RUN}
EXAMPLES = [block for block in BLOCKS if [block] not in EXEMPT.values()]
FOLLOWED = list(dict.fromkeys(block.page for block in EXAMPLES if block.language in ("sh", "python")))


def start_of(page):
    found = re.search(r"go on from [^[]*\[[^]]+\]\(([\w.-]+)\)", " ".join(text_of(page).split()))
    return found[1] if found else page


def as_shell(block):
    if block.language == "sh":
        return re.sub(r"^(.*# until Ctrl-C)$", r"serve_briefly \1", block.text, flags=re.M)
    if block.language == "python":
        return f"python -c {shlex.quote(block.text)}\n"
    return f"printf %s {shlex.quote(block.text)} > {block.name}\n" if block.language == "toml" else ""


def script_from(start):
    """Each later page gets a subshell and a folder of links to the first one's files, so that none leans on another."""

    def steps(page):
        return "".join(as_shell(block) for block in EXAMPLES if block.page == page)

    first, stop, rest = steps(start).partition(STOP)
    script = f"{PRELUDE}\nexec &> ../{start}.out\nset -e\n{first}\nset +e\n"
    for page in FOLLOWED:
        if page != start == start_of(page):
            folder = f'mkdir ../{page}; ln -s "$PWD"/* ../{page}; cd ../{page}'
            script += f"(set -e; {folder}\n{steps(page)}\ntouch ../{page}.done) &> ../{page}.out\n"
    script += f"set -e\n{stop}{rest}\ntouch ../{start}.done"
    for port in set(re.findall(r"\b847\d\b", script)):
        script = re.sub(rf"\b{port}\b", str(free_port()), script)
    return script


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    """Returns a page's folder and all that its commands printed."""
    root = tmp_path_factory.mktemp("manual")

    @cache
    def run_from(start):
        (folder := root / start).mkdir()
        if start == "README.md":  # which asks for the reader's own files
            for seed, name in enumerate(("north", "south", "west", "new")):
                (write_bank(root / name, seed).folder / "data.csv").rename(folder / f"{name}.csv")
        command = ["bash", "-c", script_from(start)]
        shell = subprocess.Popen(command, cwd=folder, env=newcomers_environment(), process_group=0)
        try:
            shell.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    def said_by(page):
        said = (root / f"{page}.out").read_text()
        assert (root / f"{page}.done").exists(), f"{page} failed:\n{said[-3000:]}"
        return said

    def follow(page):
        run_from(start_of(page))
        said_by(start_of(page))
        return root / page, said_by(page)

    return follow


def test_every_block_is_run_or_loaded_or_has_a_reason_of_its_own():
    assert [key for key, blocks in EXEMPT.items() if len(blocks) != 1] == []
    assert [block for block in EXAMPLES if block.language not in ("sh", "python", *PARSERS)] == []
    assert PRINTS.keys() <= set(FOLLOWED)


@pytest.mark.parametrize("block", [it for it in EXAMPLES if it.language in PARSERS], ids=lambda block: block.page)
def test_settings_load(block):
    assert LOADERS[block.name](PARSERS[block.language](block.text))


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_works_word_for_word(follow, page):
    _, said = follow(page)
    assert [words for words in PRINTS.get(page, ()) if words not in said] == [], said
    assert not re.search(r"fv_[\w-]{43}|fedvigil-invitation-|PRIVATE KEY|Traceback", said)


def test_the_quick_start_detects_laundering(follow):
    folder, said = follow("quick-start.md")
    trial = said[said.index("Detection on") :]
    assert float(trial.split("average precision")[1].split()[0]) > 0.4
    assert (folder / "alerts.csv").read_text().startswith("account,score,alert,reason_1")
    assert (folder / "run/participants/bank-1/report.html").exists()


def test_the_consortium_keeps_its_cap_and_logs_no_error_or_secret(follow):
    folder, _ = follow("consortium.md")
    assert 0.9 < ModelFile.parse((folder / "model.json").read_text()).privacy.epsilon <= 1
    logs = [(folder / f"{service}.log").read_text() for service in ("hub", "north", "south")]
    for log in logs:
        entries = [json.loads(line) for line in log.splitlines()]
        assert "stopped" in [entry["message"] for entry in entries]
        assert [entry for entry in entries if entry["level"] == "error"] == []
    assert '"route": "/v1/bank/releases", "status": 200' in logs[0]
    assert not re.search(r"fv_[\w-]{43}|fedvigil-invitation-|PRIVATE KEY", "".join(logs))
