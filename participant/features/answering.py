"""The recipe's features, for the entries that ask for them."""

from dataclasses import replace

import numpy as np
import polars as pl

from participant.features.entries import UNASKED
from participant.features.spool import Records
from participant.tables import Table
from participant.tables.times import from_microseconds
from shared.arrays import Integers, pieces
from shared.features.columns import compute
from shared.features.spans import Entries, stable_order
from shared.features.statements import Statements
from shared.recipe import RECIPE_COLUMN, Recipe
from shared.schema import fold


def answer_type(recipe: Recipe) -> np.dtype[np.void]:
    return np.dtype([("ask", "i8"), ("features", "f8", len(recipe.features))])


def answer(recipe: Recipe, zone: str, entries: Records) -> Records:
    """An answer for each entry that asks, with NaN for a blank. `entries` are whole statements, in any order."""

    def hour_of(time: Integers) -> Integers:
        return from_microseconds(time, zone).dt.hour().to_numpy()

    by_time = stable_order(entries["time"] * 2 + np.signbit(entries["amount"]))
    order = by_time.take(stable_order(entries["account"].take(by_time)))
    asks, is_real = entries["ask"] != UNASKED, ~np.isnan(entries["amount"])
    asked, real = (entries.take(order.compress(chosen.take(order))) for chosen in (asks, is_real))
    answers = np.empty(len(asked), answer_type(recipe))
    if len(asked):
        rows = np.flatnonzero(real["ask"] != UNASKED)
        columns = compute(Statements(recipe, _by_column(real), _by_column(asked), rows, hour_of))
        answers["ask"] = asked["ask"]
        for piece in pieces(len(asked), len(columns)):
            answers["features"][piece] = np.array([column[piece] for column in columns], dtype=np.float64).T
    return answers


def with_features(recipe: Recipe, batch: Table, answers: Records) -> Table:
    """`answers` holds one for each of the batch's rows, in any order."""
    names, order = recipe.features, stable_order(answers["ask"])
    columns = np.empty((len(names), len(order)))
    for piece in pieces(len(order), len(names)):
        columns[:, piece] = answers["features"][order[piece]].T
    features = [pl.Series(name, column, nan_to_null=True) for name, column in zip(names, columns, strict=True)]
    kept = batch.frame.drop(name for name in batch.frame.columns if fold(name) in (*names, RECIPE_COLUMN))
    return replace(batch, frame=pl.DataFrame([*kept, *features]))


def _by_column(entries: Records) -> Entries:
    account, time, counterparty = (entries[name].astype(np.intp) for name in ("account", "time", "counterparty"))
    return Entries(account, time, counterparty, np.abs(entries["amount"]), ~np.signbit(entries["amount"]))
