"""Read the bank's data and check it, before anything goes online. From then on the records can cause no error."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from participant.cluster import Cluster
from participant.edition.extras import read_extras
from participant.features.loading import load_with_table
from participant.holdings import Holdings, holdings_of
from participant.privacy.policy import Policy
from participant.service.settings import ParticipantSettings
from participant.shelving import is_large, shelve
from participant.tables import Conformed
from participant.tables.schema_file import read_schema
from participant.tables.source import as_source
from shared.errors import SettingsError
from shared.schema import Schema, fold


@dataclass(frozen=True)
class CheckedData:
    schema: Schema
    holdings: Holdings
    rows: int
    frauds: int
    for_edition: Callable[[], tuple[Conformed, pl.DataFrame]]  # the records that fit in memory, and their extras

    def warnings(self, policy: Policy) -> list[str]:
        missing, withheld = self.holdings.schema.lacks(self.schema), policy.withholds(self.schema)
        concerns = {
            f"The data lacks {missing}, so this bank will decline runs that use them.": missing,
            f"The policy withholds {withheld}, so this bank will decline runs that use them.": withheld,
            "No row is labelled as fraud. The bank can train, and cannot measure detection.": not self.frauds,
            "The unit is the row. If a customer has several rows, set policy.unit_column.": policy.unit == "row",
            "The policy allows runs with privacy off, whose releases may reveal records.": policy.allow_no_privacy,
        }
        return [warning for warning, applies in concerns.items() if applies]


def check_data(settings: ParticipantSettings, scratch: Path) -> CheckedData:
    """A large table is copied to `scratch`, which must not exist yet, and which the caller removes."""
    schema, source, unit = read_schema(settings.agreed_schema), as_source(settings.data), settings.policy.unit_column
    if unknown := [name for name in settings.policy.columns or () if fold(name) not in map(fold, schema.names)]:
        raise SettingsError(f"the policy offers the columns {unknown}, which the schema lacks; correct policy.columns")
    if not (settings.stream or settings.dask_scheduler or is_large(source)):
        table, read = load_with_table(source, schema, unit)
        extras = read_extras(read, settings.report)
        return CheckedData(schema, holdings_of(table), len(table), int(table.labels.sum()), lambda: (table, extras))
    if source.log:
        raise SettingsError("a transaction log cannot be streamed; write its features out with `fedvigil features`")
    (scratch := scratch.resolve()).mkdir(parents=True, mode=0o700)  # workers have working folders of their own
    if cluster := Cluster(settings.dask_scheduler) if settings.dask_scheduler else None:
        cluster.check_sees(scratch)
    shelf = shelve(source, schema, unit, scratch, lambda batch: read_extras(batch, settings.report))
    holdings = shelf.holdings(cluster) if cluster else shelf.holdings()
    return CheckedData(schema, holdings, shelf.rows, shelf.frauds, shelf.sample)
