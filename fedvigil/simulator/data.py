"""Read and check every simulated bank's data before anything starts."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from fedvigil.simulator.agreement import drafted_schema, given_schema
from fedvigil.simulator.setup import Setup
from fedvigil.simulator.sources import bank_sources
from fedvigil.simulator.split import split
from participant.features.loading import load_with_table
from participant.holdings import records_of
from participant.privacy.partitioned import Partitioned
from participant.privacy.snapshot import Records
from participant.shelving import Shelf, is_large, shelve
from participant.tables import Conformed, Source, Table, read_batches, read_table
from participant.tables.conforming import with_rows
from participant.tables.giveaways import giveaways, suspects
from shared.arrays import Flags
from shared.errors import DataError, SettingsError
from shared.options.validation import validated
from shared.schema import Column, Schema

if TYPE_CHECKING:
    from participant.edition import ReportOptions

log = logging.getLogger("fedvigil.simulator")


@dataclass(frozen=True)
class BankData:
    conformed: Conformed  # with no rows, if they are on a shelf
    report: ReportOptions | None
    extras: pl.DataFrame  # the columns that only its own report reads
    shelf: Shelf | None = None

    def take(self, rows: Flags) -> BankData:
        extras = self.extras.filter(rows) if self.extras.width else self.extras
        return replace(self, conformed=self.conformed.take(rows), extras=extras)

    def records(self, columns: Sequence[Column], attack: str | None) -> Records | Partitioned:
        if self.shelf:
            return self.shelf.partitioned(columns)
        if attack is None:
            return records_of(self.conformed, columns)
        from fedvigil.simulator.attacks.registry import poison_records

        return poison_records(attack, records_of(self.conformed, columns))

    def for_edition(self) -> tuple[Conformed, pl.DataFrame]:
        return self.shelf.sample() if self.shelf else (self.conformed, self.extras)


def load_banks(
    data: Any,
    agreed: Schema | str | os.PathLike[str] | None,
    reading: dict[str, Any],
    setup: Setup,
    seed: int,
    scratch: Path,
) -> tuple[Schema, dict[str, BankData]]:
    """The agreed schema, and each bank's data by name, in the order given."""
    given = bank_sources(data, reading, setup)
    is_split = len(given) == 1 and setup.banks is not None
    # Splitting and poisoning work on whole tables.
    large = {
        name: source
        for name, source in given.items()
        if isinstance(source, Source) and not is_split and not setup.attack and is_large(source)
    }
    if agreed is None:
        tables = {name: _for_draft(source, name in large) for name, source in given.items()}
        schema = drafted_schema(list(tables.values()), setup)
        given |= tables  # read once
    else:
        schema = given_schema(agreed, setup)

    report, banks = _report(setup), {}
    for name, source in given.items():
        if name in large:
            (scratch / name).mkdir()
            shelf = shelve(large[name], schema, setup.unit, scratch / name, partial(_extras, report))
            banks[name] = BankData(shelf.empty, report, pl.DataFrame(), shelf)
            opening = next(with_rows(read_batches(large[name])))
            _warn_of_giveaways(
                f"the first {len(opening):,} rows of {name}", load_with_table(opening, schema, setup.unit)[0]
            )
        else:
            conformed, table = load_with_table(source, schema, setup.unit)
            banks[name] = BankData(conformed, report, _extras(report, table))
            _warn_of_giveaways(name, conformed)
    if missing := {name: list(bank.conformed.missing) for name, bank in banks.items() if bank.conformed.missing}:
        lacking = "; ".join(f"{name} lacks {columns}" for name, columns in missing.items())
        raise DataError(f"{lacking}. Add the missing columns, or leave them out with --ignore.")
    if not (is_split and setup.banks):
        return schema, banks
    [whole] = banks.values()
    parts = enumerate(split(whole.conformed, setup.banks, setup.concentration, seed), 1)
    return schema, {f"bank-{number:0{len(str(setup.banks))}}": whole.take(rows) for number, rows in parts}


def _warn_of_giveaways(place: str, table: Conformed) -> None:
    for finding in giveaways(table, suspects(table)):
        log.warning("in %s, %s", place, finding)


def _for_draft(source: Source | Table, is_too_large: bool) -> Table:
    if isinstance(source, Table):
        return source
    if source.log:
        raise SettingsError("a transaction log needs a --schema with a recipe; `fedvigil features` writes one")
    return next(read_batches(source)) if is_too_large else read_table(source)


def _report(setup: Setup) -> ReportOptions | None:
    if not setup.report:
        return None
    from participant.edition import ReportOptions

    return validated(ReportOptions, setup.report, "report: ")


def _extras(report: ReportOptions | None, table: Table) -> pl.DataFrame:
    if report is None:
        return pl.DataFrame()
    from participant.edition import read_extras

    return read_extras(table, report)
