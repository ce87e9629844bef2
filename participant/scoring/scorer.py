"""The one way from a table to scores, shared by the command line, the local API and Python."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from participant.parallel import in_parallel
from participant.scoring.reasons import Reasons
from participant.tables import Table
from participant.tables.conforming import as_matrix, read_columns, require_recipe
from participant.tables.table import listed
from shared.arrays import Floats, sigmoid
from shared.errors import DataError, ModelFileError, SettingsError
from shared.models.file import ModelFile

MAX_REASONS = 10
PIECE_ROWS = 50_000


@dataclass(frozen=True)
class Scorer:
    file: ModelFile
    own_threshold: float | None = None

    def __post_init__(self) -> None:
        if self.own_threshold is not None and not 0 <= self.own_threshold <= 1:
            raise SettingsError(f"The threshold is {self.own_threshold}, but scores run from 0 to 1.")

    @classmethod
    def open(cls, path: Path, threshold: float | None = None) -> Self:
        try:
            return cls(ModelFile.parse(path.read_bytes(), str(path)), threshold)
        except OSError as error:
            raise ModelFileError(f"The model {path} cannot be read: {error.strerror}.") from None

    @property
    def threshold(self) -> float:
        """Where a run found none that meets its target, the stand-in of its evaluation; failing that, a half."""
        measured = self.file.evaluation.measured_at if self.file.evaluation else 0.5
        return next(value for value in (self.own_threshold, self.file.threshold, measured) if value is not None)

    def margins(self, table: Table) -> Floats:
        return np.concatenate(list(in_parallel(self._margins, self._pieces(table))))

    def score(self, table: Table, reasons: int = 3) -> pl.DataFrame:
        """For each row: `score`, `alert`, and `reason_1` onwards, null where fewer inputs raised the score."""
        return pl.concat(in_parallel(partial(self.score_cells, reasons=reasons), self._pieces(table)), rechunk=False)

    def score_cells(self, cells: pl.DataFrame, reasons: int) -> pl.DataFrame:
        """The same for what `read` returned. Unlike reading, it can be done in any order."""
        if not 0 <= reasons <= MAX_REASONS:
            raise SettingsError(f"{reasons} reasons were asked for; ask for 0 to {MAX_REASONS}.")
        model, values = self.file.model, as_matrix(cells, self.file.model.inputs)
        margins, texts = self._reasons.given(model, cells, values, reasons) if reasons else (model.margins(values), [])
        scores = sigmoid(margins)
        return pl.DataFrame([pl.Series("score", scores), pl.Series("alert", scores >= self.threshold), *texts])

    def read(self, table: Table) -> pl.DataFrame:
        inputs = self.file.model.inputs
        if missing := [column.name for column in inputs if not table.has(column.name)]:
            way_out = (
                "They are made from a transaction log: score the log with its options (--as-of, --direction, ...), "
                "or make them with `fedvigil features`."
                if self.file.agreed_schema.recipe and missing[0] in self.file.agreed_schema.recipe.features
                else f"Add them, blank where unknown. Its columns are {listed(table.frame.columns, 6)}."
            )
            raise DataError(f"{table.name} lacks {listed(missing, 6)}, which the model reads. {way_out}")
        require_recipe(table, self.file.agreed_schema.recipe)
        return read_columns(table, inputs)

    def _pieces(self, table: Table) -> list[pl.DataFrame]:
        cells = self.read(table)
        return list(cells.iter_slices(PIECE_ROWS)) if len(table) > PIECE_ROWS else [cells]

    def _margins(self, cells: pl.DataFrame) -> Floats:
        return self.file.model.margins(as_matrix(cells, self.file.model.inputs))

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.file.model.inputs, self.file.agreed_schema.recipe)
