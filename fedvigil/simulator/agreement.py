"""The schema that the simulated banks agree on: a draft from their tables, or the one that was given."""

import logging
import os
from pathlib import Path

from fedvigil.simulator.setup import Setup
from participant.tables import Table
from participant.tables.drafting import draft
from participant.tables.schema_file import read_schema
from shared.errors import SettingsError
from shared.schema import Schema, fold

log = logging.getLogger("fedvigil.simulator")


def drafted_schema(tables: list[Table], setup: Setup) -> Schema:
    if setup.label is None:
        raise SettingsError("name the label column with --label, or give a --schema")
    drafted = draft(tables, setup.label, setup.not_features)
    for name, reason in drafted.left_out.items():
        hint = "; if it names the customer, give it as --unit" if "identifier" in reason and not setup.unit else ""
        log.warning("left out the column %r, which is %s%s", name, reason, hint)
    return drafted.schema


def given_schema(agreed: Schema | str | os.PathLike[str], setup: Setup) -> Schema:
    schema = agreed if isinstance(agreed, Schema) else read_schema(Path(agreed))
    if setup.label is not None and fold(setup.label) != fold(schema.label):
        raise SettingsError(f"the label is {setup.label!r}, but the schema's is {schema.label!r}; drop --label")
    dropped = set(map(fold, setup.not_features))
    if not (kept := tuple(column for column in schema.columns if fold(column.name) not in dropped)):
        raise SettingsError("every column of the schema is ignored; keep at least one")
    return schema.model_copy(update={"columns": kept})
