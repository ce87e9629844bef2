"""A small neural network on an encoder's terms."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shared.arrays import Floats, coarse, unbuffered
from shared.message import Weight
from shared.models.encoder import Encoder
from shared.models.flat import MAX_PARAMETERS, Hidden, Layer, Network, forward
from shared.models.model import Model


class MlpModel(Model):
    kind: Literal["mlp"] = "mlp"
    encoder: Encoder
    hidden: Hidden
    parameters: tuple[Weight, ...] = Field(max_length=MAX_PARAMETERS, description="In the order of `Network.layers`")

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        self.encoder.check_inputs(len(self.inputs))
        Network(self.encoder.width, self.hidden).check(len(self.parameters))
        return self

    def layers(self) -> list[Layer]:
        """ReLU follows each but the last, whose one output is the log-odds."""
        return Network(self.encoder.width, self.hidden).layers(np.array(self.parameters))

    def rescaled(self, shift: float, stretch: float) -> MlpModel:
        """The model whose log-odds are `shift` + `stretch` × this one's."""
        flat = np.array(self.parameters)
        flat[-1 - self.hidden[-1] :] *= stretch
        flat[-1] += shift
        return MlpModel(inputs=self.inputs, encoder=self.encoder, hidden=self.hidden, parameters=tuple(flat.tolist()))

    @unbuffered()
    def margins(self, values: Floats) -> Floats:
        layers, margins = self.layers(), np.empty(len(values))
        for rows in self.encoder.pieces(len(values)):
            margins[rows] = _margins(layers, self.encoder.design(values[rows]))
        return margins

    @unbuffered()
    def explained(self, values: Floats) -> tuple[Floats, Floats]:
        """DeepLIFT's rescale rule, against the typical row, whose terms are all 0. The effects add up."""
        layers, margins, effects = self.layers(), np.empty(len(values)), np.empty(values.shape)
        by_input = np.eye(len(self.inputs))[self.encoder.sources]
        for rows in self.encoder.pieces(len(values)):
            design = self.encoder.design(values[rows])
            margins[rows] = _margins(layers, design)
            np.matmul(design * _slopes(layers, design), by_input, out=effects[rows])
        return margins, effects


def _margins(layers: list[Layer], design: Floats) -> Floats:
    return forward(layers, coarse(design, 1))[1]


def _slopes(layers: list[Layer], design: Floats) -> Floats:
    """Back-propagation in which each ReLU's slope is that of the chord from the typical row to this one."""
    rows, typical, chords = design.T, np.zeros((design.shape[1], 1)), []  # by column, as the design lies in memory
    for weights, biases in layers[:-1]:
        before, typical_before = weights.T @ rows + biases[:, None], weights.T @ typical + biases[:, None]
        rows, typical = np.maximum(before, 0.0), np.maximum(typical_before, 0.0)
        run = before - typical_before
        chords.append(np.divide(rows - typical, run, out=(before > 0).astype(np.float64), where=run != 0))
    slopes = layers[-1][0]
    for (weights, _), chord in zip(layers[-2::-1], chords[::-1], strict=True):
        slopes = weights @ (slopes * chord)
    return slopes.T
