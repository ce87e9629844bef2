"""Why a row scored as it did: the inputs that raised it most above a typical row, in words."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from shared.arrays import Floats, Integers, pieces
from shared.models.model import Model
from shared.recipe import Recipe
from shared.schema import Column

SMALLEST_EFFECT = 0.05  # in log-odds; less would be a reason in name only


class Reasons:
    def __init__(self, inputs: Sequence[Column], recipe: Recipe | None) -> None:
        meanings = recipe.features if recipe else {}
        names = [column.name for column in inputs]
        self._openings = pl.Series([f"{meanings.get(name, name)}: " for name in names])
        self._is_made = np.array([name in meanings for name in names])
        self._is_share = np.array([meanings.get(name, "").startswith("share of") for name in names])
        self._is_answer = np.array([column.kind == "boolean" for column in inputs])
        self._is_answer |= self._is_made & [name.startswith("is_") for name in names]
        self._is_category = np.array([column.kind == "category" for column in inputs])

    def given(self, model: Model, cells: pl.DataFrame, values: Floats, count: int) -> tuple[Floats, list[pl.Series]]:
        """The margins, and a column of reasons for each rank. `cells` and `values` are the same rows."""
        rows, margins = np.arange(len(values)), np.empty(len(values))
        inputs, raised = np.empty((count, len(rows)), np.intp), np.empty((count, len(rows)), np.bool_)
        for piece in pieces(len(values), values.shape[1], cells=2**18):
            margins[piece], effects = model.explained(values[piece])
            effects = np.ascontiguousarray(effects)
            starts = np.arange(0, effects.size, effects.shape[1])
            for rank in range(count):
                places = effects.argmax(axis=1, out=inputs[rank, piece]) + starts
                raised[rank, piece] = effects.take(places) >= SMALLEST_EFFECT
                effects.put(places, -np.inf)
        # Only the cells that are named get worded, all ranks together.
        named = np.flatnonzero(raised)
        worded = self._describe(np.tile(rows, count)[named], inputs.take(named), cells, values)
        places = np.full(raised.size, len(named), dtype=np.uint32)
        places[named] = np.arange(len(named))
        reasons = worded.extend_constant(None, 1).gather(pl.Series(places))
        return margins, [reasons.slice(at * len(rows), len(rows)).alias(f"reason_{at + 1}") for at in range(count)]

    def _describe(self, rows: Integers, inputs: Integers, cells: pl.DataFrame, values: Floats) -> pl.Series:
        numbers, is_share = values[rows, inputs], self._is_share[inputs]
        with np.errstate(over="ignore"):
            shown = _short(np.where(is_share, np.rint(numbers * 100), numbers))
        if is_share.any():
            shown = (shown + "%").zip_with(pl.Series(is_share), shown)
        words = [(self._is_answer[inputs] & (numbers > 0), "yes"), (self._is_answer[inputs] & (numbers <= 0), "no")]
        words += [(np.isnan(numbers), "blank"), (np.isnan(numbers) & self._is_made[inputs], "none")]
        for where, word in words:
            if where.any():
                shown = shown.set(pl.Series(where), word)
        if (is_text := self._is_category[inputs] & ~np.isnan(numbers)).any():
            texts = pl.concat([cells.to_series(int(place)) for place in np.flatnonzero(self._is_category)])
            places = (self._is_category.cumsum()[inputs] - 1) * len(values) + rows
            shown = texts.gather(places * is_text).str.slice(0, 60).zip_with(pl.Series(is_text), shown)
        return self._openings.gather(pl.Series(inputs.astype(np.uint32))) + shown


def _short(numbers: Floats) -> pl.Series:
    """To two decimals, or below 1 to three figures."""
    rounded, small = np.where(np.abs(numbers) < 1e15, numbers.round(2), numbers), np.flatnonzero(np.abs(numbers) < 1)
    rounded[small] = pl.Series(numbers[small]).round_sig_figs(3).to_numpy()
    return pl.Series(rounded).cast(pl.String).str.strip_suffix(".0")
