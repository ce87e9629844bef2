"""A weighted sum of an encoder's terms: the scorecard, and logistic regression."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats, added_in_order
from shared.message import Weight
from shared.models.encoder import MAX_TERMS, Encoder
from shared.models.encoder_terms import Level, Slope
from shared.models.model import Model


class LinearModel(Model):
    """A row's log-odds are `intercept` + design · `weights`. Terms are centred, so a typical row gets the intercept."""

    kind: Literal["linear"] = "linear"
    encoder: Encoder
    weights: tuple[Weight, ...] = Field(max_length=MAX_TERMS)
    intercept: Weight

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        self.encoder.check_inputs(len(self.inputs))
        if len(self.weights) != self.encoder.width:
            raise ValueError(f"the model has {len(self.weights)} weights for {self.encoder.width} terms")
        return self

    def margins(self, values: Floats) -> Floats:
        margins = np.empty(len(values))
        for rows in self.encoder.pieces(len(values)):
            margins[rows] = self._explained(values[rows])[0]
        return margins

    def explained(self, values: Floats) -> tuple[Floats, Floats]:
        margins, effects = np.empty(len(values)), np.empty(values.shape[::-1])
        for rows in self.encoder.pieces(len(values)):
            margins[rows], effects[:, rows] = self._explained(values[rows])
        return margins, effects.T

    def coefficients(self) -> dict[str, float]:
        """For a number, from half a spread below its centre to half a spread above; for a boolean, false to true."""
        ends = {}
        for term in self.encoder.terms:
            if isinstance(term, Slope):
                ends[term.input] = term.centre + term.spread * np.array([-0.5, 0.5])
            elif isinstance(term, Level) and self.inputs[term.input].kind == "boolean":
                ends[term.input] = np.array([0.0, 1.0])
        changes = dict.fromkeys(ends, 0.0)
        for term, weight in zip(self.encoder.terms, self.weights, strict=True):
            if term.input in ends:
                changes[term.input] += weight * float(np.diff(term.values(ends[term.input]))[0])
        return {self.inputs[place].name: change for place, change in changes.items()}

    def rescaled(self, shift: float, stretch: float) -> LinearModel:
        """The model whose log-odds are `shift` + `stretch` × this one's."""
        weights, intercept = tuple(stretch * weight for weight in self.weights), shift + stretch * self.intercept
        return LinearModel(inputs=self.inputs, encoder=self.encoder, weights=weights, intercept=intercept)

    def _explained(self, values: Floats) -> tuple[Floats, Floats]:
        effects = self.encoder.weighed(values, np.array(self.weights))
        # Input by input: BLAS would round a row according to its place, which other units' rows decide.
        return added_in_order(effects) + self.intercept, effects
