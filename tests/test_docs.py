import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

from fedvigil.cli.main import app
from shared.options.run import RunOptions
from tests.hosted import newcomers_environment

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))


def test_the_simulation_guide_works_word_for_word(tmp_path):
    programs = [
        ["bash", "-ec", blocks("simulation.md", "sh")],
        [sys.executable, "-c", blocks("simulation.md", "python")],
    ]
    done = [
        subprocess.run(program, cwd=tmp_path, env=newcomers_environment(), capture_output=True, text=True, check=False)
        for program in programs
    ]
    assert [it.returncode for it in done] == [0, 0], "".join(it.stderr[-2000:] for it in done)
    printed = done[0].stdout
    assert "Poisoner: bank-1. Caught: bank-1." in printed
    trial = printed[printed.index("Detection on") :]
    assert float(trial.split("average precision")[1].split()[0]) > 0.4
    assert (tmp_path / "alerts.csv").read_text().startswith("account,score,alert,reason_1")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_on_a_page_exists_with_its_flags(page):
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"(?:`|^|\$\()fedvigil ([a-z][^`<>&#)\n]*)", text, re.M):
        words = shlex.split(line.removesuffix(" 2"))
        names = [word for word in words[:2] if re.fullmatch(r"[a-z][a-z-]*", word)]
        shown = CliRunner().invoke(app, [*names, "--help"])
        assert shown.exit_code == 0, line
        assert [flag for flag in re.findall(r"--[a-z-]+", line) if flag not in shown.output] == [], line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_source_path_on_a_page_exists(page):
    text = page.read_text()
    links = [page.parent / link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text)]
    packages = "shared|coordinator|participant|fedvigil|tests|benchmarks"
    paths = [ROOT / path for path in re.findall(rf"`((?:{packages})/[a-z0-9_/.]*)`", text)]
    assert [str(path) for path in links + paths if not path.exists()] == []


def option_names(model, prefix=""):
    for name, field in model.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        yield from option_names(field.annotation, f"{prefix}{name}.") if is_section else [prefix + name]


def test_every_run_option_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = list(option_names(RunOptions))
    assert [name for name in names if not re.search(rf"[`.\[]{name.rpartition('.')[2]}[`\] ]", manual)] == []
