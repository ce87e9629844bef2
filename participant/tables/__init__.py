"""Reading a bank's files, and checking them against the agreed schema."""

from participant.tables.conforming import Conformed, conform
from participant.tables.drafting import draft_schema
from participant.tables.frames import from_frame, from_records
from participant.tables.reading import read_batches, read_table
from participant.tables.source import Log, Source
from participant.tables.table import Table

__all__ = [
    "Conformed",
    "Log",
    "Source",
    "Table",
    "conform",
    "draft_schema",
    "from_frame",
    "from_records",
    "read_batches",
    "read_table",
]
