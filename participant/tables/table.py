"""A table as it was read, which can still say where each of its rows came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import NoReturn

import numpy as np
import polars as pl

from participant.tables.source import Mark
from shared.arrays import Flags, Integers
from shared.errors import DataError
from shared.schema import fold


class Unsettled(DataError):
    """A cell can be read in two ways, and nothing so far says which."""


@dataclass
class Spelling:
    """How a source writes numbers and dates; None until a setting or a cell settles it.

    Once settled, a cell that disagrees is an error, and so is an ambiguous cell that nothing settles. So one
    customer's rows can stop a file from being read, but cannot change what anyone else's rows are read as.
    """

    decimal: Mark | None = "."
    day_first: bool | None = None
    currencies: dict[str, str] = field(default_factory=dict)  # by column


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    frame: pl.DataFrame
    lines: Integers
    parts: tuple[str, ...]  # what stands before a line number, such as "march.csv, line"
    part_of_row: Integers | None = None
    spelling: Spelling = field(default_factory=Spelling)
    # Folded names of the columns that were read straight into floats, for speed, and the way back to their text.
    parsed: frozenset[str] = frozenset()
    reread: Callable[[str], pl.Series] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {fold(name): name for name in self.frame.columns}

    def has(self, name: str) -> bool:
        return fold(name) in self._names

    def column(self, name: str, role: str = "column") -> pl.Series:
        if not self.has(name):
            near = [self._names[key] for key in get_close_matches(fold(name), self._names)]
            hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are {listed(self.frame.columns)}."
            raise DataError(f"{self.name} has no {role} {name!r}. {hint}")
        return self.frame.get_column(self._names[fold(name)])

    def verbatim(self, name: str, role: str = "column") -> pl.Series:
        """A column as the source has it: "007" stays "007", whatever the other rows look like."""
        column = self.column(name, role)
        return self.reread(column.name) if self.reread and fold(name) in self.parsed else column

    def take(self, rows: Integers | Flags) -> Table:
        chosen = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows.astype(np.intp)
        return replace(
            self,
            frame=self.frame[chosen],
            lines=self.lines[chosen],
            part_of_row=None if self.part_of_row is None else self.part_of_row[chosen],
            reread=lambda name: self.verbatim(name).gather(chosen),
        )

    def place(self, row: int) -> str:
        return f"{self.parts[0 if self.part_of_row is None else self.part_of_row[row]]} {self.lines[row]}"

    def forbid(self, wrong: pl.Series, cells: pl.Series, rule: str) -> None:
        if wrong.any():
            self.refuse(wrong, cells, rule)

    def refuse(self, wrong: pl.Series, cells: pl.Series, rule: str, kind: type[DataError] = DataError) -> NoReturn:
        """Name the first wrong cell. `rule` carries on from its value, and ends with the way out."""
        rows = wrong.arg_true()
        cell = cells[rows[0]]
        value = "a blank" if cell is None else repr(str(cell)[:60])
        others = f" ({len(rows):,} rows have this fault.)" if len(rows) > 1 else ""
        raise kind(f"{self.place(rows[0])}, column {cells.name!r}: {value} {rule}{others}")


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + more
