"""What drives a model's score: its coefficients, and the curve that each input traces around a typical row."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from coordinator.dashboard.plots import Axis, Plot, Series
from shared.arrays import Floats
from shared.models.encoder_terms import Level, Ramp, Slope
from shared.models.file import ModelFile
from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel
from shared.models.model import Model
from shared.models.tree import BEYOND
from shared.models.trees import TreeModel
from shared.schema import Column

COEFFICIENTS_SHOWN = 14
SHAPES_SHOWN = 9
LEVELS_SHOWN = 6
POINTS = 60


@dataclass(frozen=True)
class Shape:
    """A number has a plot; a category or boolean has its strongest levels."""

    name: str
    plot: Plot | None
    levels: list[tuple[str, float]]


@dataclass(frozen=True)
class Drivers:
    coefficients: list[tuple[str, float]]  # the largest, in order of size
    shapes: list[Shape]  # those that move the score most
    largest_effect: float
    inputs: int


@lru_cache(maxsize=8)
def drivers_of(file_text: str) -> Drivers:
    model = ModelFile.model_validate_json(file_text).model
    typical, landmarks = _landmarks(model)
    traces = {}
    for place, seen in landmarks.items():
        column = model.inputs[place]
        grid = np.linspace(min(seen), max(seen), POINTS) if column.kind == "number" else np.arange(0.0, column.levels)
        rows = np.tile(typical, (len(grid) + 1, 1))
        rows[1:, place] = grid
        margins = model.margins(rows)
        traces[place] = grid, margins[1:] - margins[0]
    strongest = sorted(traces, key=lambda place: -np.ptp(traces[place][1]))[:SHAPES_SHOWN]
    effects = [0.0, *(float(effect) for place in strongest for effect in traces[place][1])]
    # One scale for all, so that a curve that looks steep is steep.
    scale = Axis.over("", (1.08 * min(effects), 1.08 * max(effects)), 4)
    return Drivers(
        coefficients=sorted(model.coefficients().items(), key=lambda pair: -abs(pair[1]))[:COEFFICIENTS_SHOWN],
        shapes=[_shape(model.inputs[place], *traces[place], scale) for place in strongest],
        largest_effect=max(map(abs, effects)),
        inputs=len(model.inputs),
    )


def _landmarks(model: Model) -> tuple[Floats, dict[int, list[float]]]:
    """A typical row, and for each input that the model uses, values that span where it acts. All are released."""
    landmarks: dict[int, list[float]] = defaultdict(list)
    if isinstance(model, TreeModel):
        for split in (split for tree in model.trees for split in tree.splits if abs(split.threshold) < BEYOND):
            landmarks[split.input].append(split.threshold)
        for seen in landmarks.values():
            margin = (max(seen) - min(seen)) / 20 or 1.0  # so that the outermost steps show
            seen += [min(seen) - margin, max(seen) + margin]
        return np.array(model.typical, dtype=np.float64), landmarks

    typical = np.full(len(model.inputs), np.nan)
    terms = model.encoder.terms if isinstance(model, LinearModel | MlpModel) else ()
    ramped = {term.input for term in terms if isinstance(term, Ramp)}
    for term in terms:
        if isinstance(term, Slope):
            typical[term.input] = term.centre
            # Ramps know where the values lie; a slope alone does not.
            reach = 0.0 if term.input in ramped else 2 * term.spread
            landmarks[term.input] += [term.centre - reach, term.centre + reach]
        elif isinstance(term, Ramp):
            landmarks[term.input] += [term.start, term.start + term.width]
        elif isinstance(term, Level):
            landmarks[term.input].append(term.code)
    return typical, landmarks


def _shape(column: Column, grid: Floats, effects: Floats, scale: Axis) -> Shape:
    if column.kind == "number":
        series = Series(column.name, list(zip(grid.tolist(), effects.tolist(), strict=True)))
        plot = Plot(Axis.over("", grid, 4), scale, [series], [(0, "")], size=(240, 130), margins=(6, 12, 20, 32))
        return Shape(column.name, plot, [])
    codes = np.argsort(-np.abs(effects), kind="stable")[:LEVELS_SHOWN]
    return Shape(column.name, None, [(_level(column, int(code)), float(effects[code])) for code in codes])


def _level(column: Column, code: int) -> str:
    if column.kind == "boolean":
        return "yes" if code else "no"
    if column.categories is None:
        return f"hash bucket {code}"
    return next((category for category in column.categories if column.code(category) == code), "(not listed)")
