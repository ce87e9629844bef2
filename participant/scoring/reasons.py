"""Why a row scored as it did: the inputs that raised it most above a typical row, in words."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from shared.arrays import Flags, Floats, Integers, pieces, unbuffered
from shared.models.model import Model
from shared.recipe import Recipe
from shared.schema import MAX_COLUMNS, Column

SMALLEST_EFFECT = 0.05  # in log-odds; less would be a reason in name only

_VALUE, _NO, _YES, _BLANK = range(4)  # how a reason goes on after the input's name
_PLACE_BITS = 2 ** MAX_COLUMNS.bit_length() - 1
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
        parts = [pl.lit(pl.Series(phrases)).gather("phrase"), pl.col("number").cast(pl.String).str.strip_suffix(".0")]
        if self._is_share.any():
            parts.append(pl.when(pl.col("is_share") & pl.col("number").is_not_null()).then(pl.lit("%")))
        if self._is_category.any():
            parts.append(pl.col("text").str.slice(0, 60))
        self._wording = pl.concat_str(parts, ignore_nulls=True)

    def given(self, model: Model, cells: pl.DataFrame, values: Floats, count: int) -> tuple[Floats, list[pl.Series]]:
        """The margins, and a column of reasons for each rank. `cells` and `values` are the same rows."""
        rows, margins = len(values), np.empty(len(values))
        inputs, raised = np.empty((count, rows), np.intp), np.empty((count, rows), np.bool_)
        for piece in pieces(rows, values.shape[1], cells=2**18):
            margins[piece], effects = model.explained(values[piece])
            inputs[:, piece], raised[:, piece] = _largest(effects, count)
        wanted = np.flatnonzero(raised)
        words = self._describe(inputs.take(wanted), wanted % rows, cells, values)
        places = np.full(raised.size, len(wanted), dtype=np.uint32)
        places[wanted] = np.arange(len(wanted))
        reasons = words.extend_constant(None, 1).gather(places)
        return margins, [reasons.slice(rank * rows, rows).alias(f"reason_{rank + 1}") for rank in range(count)]

    def _describe(self, inputs: Integers, rows: Integers, cells: pl.DataFrame, values: Floats) -> pl.Series:
        numbers, is_share = values.T.take(inputs * len(values) + rows), self._is_share.take(inputs)
        ending = np.where(np.isnan(numbers), _BLANK, self._is_answer.take(inputs) * (_NO + (numbers > 0)))
        has_value, is_text = ending == _VALUE, self._is_category.take(inputs)
        numbers[~has_value | is_text] = np.nan
        parts = [
            pl.Series("phrase", (4 * inputs + ending).astype(np.uint32)),
            pl.Series("number", _rounded(numbers, is_share), nan_to_null=True),
            pl.Series("is_share", is_share),
        ]
        if self._is_category.any():
            texts = [cells.to_series(int(place)) for place in np.flatnonzero(self._is_category)]
            places = (self._is_category.cumsum()[inputs] - 1) * len(values) + rows
            named = pl.concat(texts).extend_constant(None, 1).gather(np.where(has_value & is_text, places, -1))
            parts.append(named.alias("text"))
        return pl.DataFrame(parts).select(self._wording).to_series()


@unbuffered()
def _largest(effects: Floats, count: int) -> tuple[Integers, Flags]:
    """Ranks × rows: the inputs with the largest effects, and whether those are large enough to be reasons.

    Positive floats are ordered as their bits are. With the input's number in the lowest bits, a plain maximum finds
    it, ten times as quickly as `argmax` does.
    """
    keys = np.bitwise_or(effects.T.view(np.int64), _PLACE_BITS, order="C")
    keys -= np.arange(len(keys))[:, None]  # of equal effects, the first input's comes first
    best, rows = np.empty((count, len(effects)), np.int64), np.arange(len(effects))
    for rank in range(count):
        keys.max(axis=0, out=best[rank])
        keys.put((~best[rank] & _PLACE_BITS) * len(rows) + rows, -1)
    return ~best & _PLACE_BITS, best.view(np.float64) >= SMALLEST_EFFECT


def _rounded(numbers: Floats, is_share: Flags) -> Floats:
    """A share in whole per cent; anything else to two decimals, or below 1 to three figures."""
    sizes = np.abs(numbers)
    with np.errstate(over="ignore", divide="ignore"):
        rounded, small = np.where(sizes < 1e15, numbers.round(2), numbers), np.flatnonzero(sizes < 1)
        scales = _POWERS_OF_TEN[np.minimum(2 - np.floor(np.log10(sizes[small])), 22).astype(np.intp)]
        rounded[small] = np.rint(numbers[small] * scales) / scales
        rounded[is_share] = np.rint(numbers[is_share] * 100)
    return rounded
