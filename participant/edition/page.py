"""The report as one HTML page that loads nothing else."""

from functools import cache
from typing import TYPE_CHECKING

from participant.edition.report import Detector, Report

if TYPE_CHECKING:
    from jinja2 import Template

TITLES: dict[Detector, str] = {
    "alone": "Bank alone",
    "consortium": "Consortium model",
    "edition": "Bank edition",
    "incumbent": "Incumbent",
}


def render(report: Report) -> str:
    return _template().render(report=report, titles=TITLES)


@cache
def _template() -> Template:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("participant.edition")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("report.html")
