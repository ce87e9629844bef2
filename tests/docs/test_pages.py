"""What the manual's prose and tables name exists, and what exists is named."""

import re
import shlex

import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

from coordinator.settings import CoordinatorSettings
from fedvigil.cli.main import app
from fedvigil.simulator.setup import Setup
from participant.edition.options import ReportOptions
from participant.privacy.policy import Policy
from participant.service.settings import ParticipantSettings
from participant.tables.source import Log
from shared.options.run import RunOptions
from tests.docs.manual import FENCE, PAGES, ROOT, text_of


def links_of(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page))
    return [((PAGES[page].parent / (path or page)).resolve(), anchor) for path, anchor in found]


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text(encoding="utf-8")), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    index = text_of("README.md").partition("## Manual")[2]
    assert [page for page in PAGES if f"(docs/{page})" not in index] == ["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_every_command_on_a_page_exists_with_its_flags(page):
    for line in re.findall(r"(?:`|^docker .* )fedvigil ([a-z][^`<>&#)\n]*)", text_of(page), re.M):
        names = [word for word in shlex.split(line)[:2] if re.fullmatch(r"[a-z][a-z-]*", word)]
        shown = CliRunner().invoke(app, [*names, "--help"])
        assert shown.exit_code == 0, line
        assert [flag for flag in re.findall(r"--[a-z-]+", line) if flag not in shown.output] == [], line


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_source_path_on_a_page_exists(page):
    text, packages = text_of(page), "shared|coordinator|participant|fedvigil|tests|benchmarks"
    paths = [ROOT / path for path in re.findall(rf"(?:`|python |pytest -s )((?:{packages})/[a-z0-9_/.]*)[` ]", text)]
    paths += [ROOT / "benchmarks" / f"{name}.py" for name in re.findall(r"python -m benchmarks\.(\w+) ", text)]
    assert [str(path) for path in (*paths, *(path for path, _ in links_of(page))) if not path.exists()] == []
    assert [f"{path}#{anchor}" for path, anchor in links_of(page) if anchor and anchor not in anchors_of(path)] == []


@pytest.mark.parametrize(
    ("page", "settings"),
    [
        ("bank-edition.md", ReportOptions),
        ("deployment.md", CoordinatorSettings),
        ("features.md", Log),
        ("joining.md", ParticipantSettings),
        ("joining.md", Policy),
        ("simulation.md", Setup),
    ],
)
def test_every_setting_is_documented(page, settings):
    assert [name for name in settings.model_fields if not re.search(rf"[`.[]{name}[`.\]]", text_of(page))] == []


def option_names(model, prefix=""):
    for name, field in model.model_fields.items():
        is_section = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        yield from option_names(field.annotation, f"{prefix}{name}.") if is_section else [prefix + name]


def test_every_run_option_is_documented():
    manual = "".join(map(text_of, PAGES))
    names = list(option_names(RunOptions))
    assert [name for name in names if not re.search(rf"[`.\[]{name.rpartition('.')[2]}[`\] ]", manual)] == []
