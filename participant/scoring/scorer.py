"""The one way from a table to scores, shared by the command line, the local API and Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from participant.scoring.reasons import top_reasons
from participant.tables import Table
from participant.tables.conforming import as_matrix, read_columns
from participant.tables.table import listed
from shared.arrays import Floats, sigmoid
from shared.errors import DataError, ModelFileError, SettingsError
from shared.models.file import ModelFile

MAX_REASONS = 10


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
        """Where a run found none that meets its target, the score with the best released F1; failing that, a half."""
        measured = self.file.evaluation.measured_at if self.file.evaluation else 0.5
        return next(value for value in (self.own_threshold, self.file.threshold, measured) if value is not None)

    def margins(self, table: Table) -> Floats:
        return self.file.model.margins(self._read(table)[1]) if len(table) else np.zeros(0)

    def score(self, table: Table, reasons: int = 3) -> pl.DataFrame:
        """For each row: `score`, `alert`, and `reason_1` onwards, null where fewer inputs raised the score."""
        if not 0 <= reasons <= MAX_REASONS:
            raise SettingsError(f"{reasons} reasons were asked for; ask for 0 to {MAX_REASONS}.")
        model, (cells, values) = self.file.model, self._read(table)
        scores = sigmoid(model.margins(values))
        texts = top_reasons(model.effects(values), cells, self.file.agreed_schema.recipe, reasons) if reasons else []
        return pl.DataFrame([pl.Series("score", scores), pl.Series("alert", scores >= self.threshold), *texts])

    def _read(self, table: Table) -> tuple[pl.DataFrame, Floats]:
        inputs = self.file.model.inputs
        if missing := [column.name for column in inputs if not table.has(column.name)]:
            way_out = (
                "They are made from a transaction log: score the log with its options (--as-of, --direction, ...), "
                "or make them with `fedvigil features`."
                if self.file.agreed_schema.recipe and missing[0] in self.file.agreed_schema.recipe.features
                else f"Add them, blank where unknown. Its columns are {listed(table.frame.columns, 6)}."
            )
            raise DataError(f"{table.name} lacks {listed(missing, 6)}, which the model reads. {way_out}")
        cells = read_columns(table, inputs)
        return cells, as_matrix(cells, inputs)
