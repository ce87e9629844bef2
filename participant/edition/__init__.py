"""What a bank makes of a consortium model with its own exact data. None of it is private, and none of it leaves."""

from participant.edition.building import build_edition
from participant.edition.extras import read_extras
from participant.edition.options import ReportOptions

__all__ = ["ReportOptions", "build_edition", "read_extras"]
