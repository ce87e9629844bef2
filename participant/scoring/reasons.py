"""Why a row scored as it did: the inputs that raised it most above a typical row, in words."""

import numpy as np
import polars as pl

from shared.arrays import Floats
from shared.recipe import Recipe

SMALLEST_EFFECT = 0.05  # in log-odds; less would be a reason in name only


def top_reasons(effects: Floats, cells: pl.DataFrame, recipe: Recipe | None, count: int) -> list[pl.Series]:
    """`effects` has a column for each of `cells`, and is used up."""
    rows, reasons = np.arange(len(effects)), []
    for rank in range(1, count + 1):
        inputs = effects.argmax(axis=1)
        raised = effects[rows, inputs] >= SMALLEST_EFFECT
        effects[rows, inputs] = -np.inf
        # Only the cells that are named get worded, an input at a time.
        groups = {int(index): np.flatnonzero(raised & (inputs == index)) for index in np.unique(inputs[raised])}
        worded = [_describe(cells.to_series(index).gather(chosen), recipe) for index, chosen in groups.items()]
        order = np.argsort(np.concatenate([*groups.values(), rows[~raised]]))
        none = pl.repeat(None, int((~raised).sum()), dtype=pl.String, eager=True)
        reasons.append(pl.concat([*worded, none]).gather(order).alias(f"reason_{rank}"))
    return reasons


def _describe(cells: pl.Series, recipe: Recipe | None) -> pl.Series:
    meaning = recipe.features.get(cells.name) if recipe else None
    if meaning and cells.name.startswith("is_"):
        cells = cells > 0
    if cells.dtype == pl.Boolean:
        shown = cells.replace_strict({True: "yes", False: "no"}, default=None, return_dtype=pl.String)
    elif cells.dtype == pl.String:
        shown = cells.str.slice(0, 60)
    elif meaning and meaning.startswith("share of"):
        shown = _short((cells * 100).round()) + "%"
    else:
        shown = _short(cells)
    return f"{meaning or cells.name}: " + shown.fill_null("none" if meaning else "blank")


def _short(numbers: pl.Series) -> pl.Series:
    rounded = numbers.round(2).zip_with(numbers.abs() >= 1, numbers.round_sig_figs(3))
    return rounded.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
