"""Read the bank's data and check it, before anything goes online. From then on the records can cause no error."""

from dataclasses import dataclass

import polars as pl

from participant.edition.extras import read_extras
from participant.features.loading import load_with_table
from participant.service.settings import ParticipantSettings
from participant.tables import Conformed
from participant.tables.schema_file import read_schema
from shared.errors import SettingsError
from shared.schema import Schema, fold


@dataclass(frozen=True)
class CheckedData:
    schema: Schema
    table: Conformed
    extras: pl.DataFrame
    warnings: list[str]


def check_data(settings: ParticipantSettings) -> CheckedData:
    schema, policy = read_schema(settings.agreed_schema), settings.policy
    if unknown := [name for name in policy.columns or () if fold(name) not in map(fold, schema.names)]:
        raise SettingsError(f"the policy offers the columns {unknown}, which the schema lacks; correct policy.columns")
    table, source = load_with_table(settings.data, schema, policy.unit_column)
    warnings = []
    if table.missing:
        warnings.append(f"The data lacks {list(table.missing)}, so this bank will decline runs that use them.")
    if withheld := policy.withholds(schema):
        warnings.append(f"The policy withholds {withheld}, so this bank will decline runs that use them.")
    if not table.labels.any():
        warnings.append("No row is labelled as fraud. The bank can train, and cannot measure detection.")
    if policy.unit == "row":
        warnings.append("The unit is the row. If a customer has several rows, set policy.unit_column.")
    if policy.allow_no_privacy:
        warnings.append("The policy allows runs with privacy off, whose releases may reveal records.")
    return CheckedData(schema, table, read_extras(source, settings.report), warnings)
