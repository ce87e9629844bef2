"""Why a row scored as it did: the inputs that raised it most above a typical row, in words."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from shared.arrays import Flags, Floats, Integers, pieces
from shared.models.model import Model
from shared.recipe import Recipe
from shared.schema import Column

SMALLEST_EFFECT = 0.05  # in log-odds; less would be a reason in name only

_VALUE, _NO, _YES, _BLANK = range(4)  # how a reason goes on after the input's name
_POWERS_OF_TEN = 10.0 ** np.arange(23)  # those that are exact


class Reasons:
    def __init__(self, inputs: Sequence[Column], recipe: Recipe | None) -> None:
        meanings = recipe.features if recipe else {}
        names = [column.name for column in inputs]
        phrases = [
            f"{meanings.get(name, name)}: {ending}"
            for name in names
            for ending in ("", "no", "yes", "none" if name in meanings else "blank")
        ]
        self._is_share = np.array([meanings.get(name, "").startswith("share of") for name in names])
        self._is_answer = np.array([column.kind == "boolean" for column in inputs])
        self._is_answer |= [name in meanings and name.startswith("is_") for name in names]
        self._is_category = np.array([column.kind == "category" for column in inputs])
        # One expression, as each call on Polars costs more than all the rest of a single row's reasons.
        shown = pl.col("number").cast(pl.String).str.strip_suffix(".0")
        if self._is_share.any():
            shown = shown + pl.when("is_share").then(pl.lit("%")).otherwise(pl.lit(""))
        if self._is_category.any():
            shown = shown.fill_null(pl.col("text").str.slice(0, 60))
        self._wording = pl.lit(pl.Series([*phrases, None])).gather(pl.col("phrase")) + shown.fill_null("")

    def given(self, model: Model, cells: pl.DataFrame, values: Floats, count: int) -> tuple[Floats, list[pl.Series]]:
        """The margins, and a column of reasons for each rank. `cells` and `values` are the same rows."""
        rows, margins = len(values), np.empty(len(values))
        inputs, raised = np.empty((count, rows), np.intp), np.empty((count, rows), np.bool_)
        for piece in pieces(rows, values.shape[1], cells=2**18):
            margins[piece], effects = model.explained(values[piece])
            effects = np.ascontiguousarray(effects)
            starts = np.arange(0, effects.size, effects.shape[1])
            for rank in range(count):
                places = effects.argmax(axis=1, out=inputs[rank, piece]) + starts
                raised[rank, piece] = effects.take(places) >= SMALLEST_EFFECT
                effects.put(places, -np.inf)
        reasons = self._describe(inputs.ravel(), np.tile(np.arange(rows), count), raised.ravel(), cells, values)
        return margins, [reasons.slice(rank * rows, rows).alias(f"reason_{rank + 1}") for rank in range(count)]

    def _describe(
        self, inputs: Integers, rows: Integers, raised: Flags, cells: pl.DataFrame, values: Floats
    ) -> pl.Series:
        numbers, is_share = values.T.take(inputs * len(values) + rows), self._is_share[inputs]
        ending = np.where(np.isnan(numbers), _BLANK, self._is_answer[inputs] * (_NO + (numbers > 0)))
        has_value, is_text = raised & (ending == _VALUE), self._is_category[inputs]
        phrase = np.where(raised, 4 * inputs + ending, 4 * len(self._is_share))
        parts = [
            pl.Series("phrase", phrase.astype(np.uint32)),
            pl.Series("number", _rounded(np.where(has_value & ~is_text, numbers, np.nan), is_share), nan_to_null=True),
            pl.Series("is_share", is_share),
        ]
        if self._is_category.any():
            texts = [cells.to_series(int(place)) for place in np.flatnonzero(self._is_category)]
            places = (self._is_category.cumsum()[inputs] - 1) * len(values) + rows
            named = pl.concat(texts).extend_constant(None, 1).gather(np.where(has_value & is_text, places, -1))
            parts.append(named.alias("text"))
        return pl.DataFrame(parts).select(self._wording).to_series()


def _rounded(numbers: Floats, is_share: Flags) -> Floats:
    """A share in whole per cent; anything else to two decimals, or below 1 to three figures."""
    sizes = np.abs(numbers)
    with np.errstate(over="ignore", divide="ignore"):
        rounded, small = np.where(sizes < 1e15, numbers.round(2), numbers), np.flatnonzero(sizes < 1)
        scales = _POWERS_OF_TEN[np.minimum(2 - np.floor(np.log10(sizes[small])), 22).astype(np.intp)]
        rounded[small] = np.rint(numbers[small] * scales) / scales
        rounded[is_share] = np.rint(numbers[is_share] * 100)
    return rounded
