"""Logistic regression and the MLP as one thing: dense layers whose parameters lie in one flat vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from shared.arrays import Floats

MAX_PARAMETERS = 200_000
MAX_WEIGHT = 1e6  # with this and a bounded design, no layer overflows

Layer = tuple[Floats, Floats]  # weights (inputs × outputs) and biases


@dataclass(frozen=True)
class Network:
    """ReLU layers and one linear output, the log-odds. With no hidden layer it is logistic regression.

    Nothing in it looks across rows, as batch normalisation would: one unit would then move every other's gradient.
    """

    terms: int
    hidden: tuple[int, ...] = ()

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return list(pairwise((self.terms, *self.hidden, 1)))

    @cached_property
    def size(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in self.shapes)

    @cached_property
    def penalised(self) -> Floats:
        """1 at each weight and 0 at each bias."""
        mask = np.zeros(self.size)
        for weights, _ in self.layers(mask):
            weights[:] = 1
        return mask

    def layers(self, flat: Floats) -> list[Layer]:
        """Views into `flat`, whose last value is the output's bias."""
        layers, start = [], 0
        for inputs, outputs in self.shapes:
            middle = start + inputs * outputs
            layers.append((flat[start:middle].reshape(inputs, outputs), flat[middle : middle + outputs]))
            start = middle + outputs
        return layers

    def initial(self, log_odds: float, random: np.random.Generator) -> Floats:
        """Parameters that give every row the same score."""
        flat = np.zeros(self.size)
        for weights, _ in self.layers(flat)[:-1]:
            weights[:] = random.normal(0.0, len(weights) ** -0.5, weights.shape)
        flat[-1] = log_odds
        return flat

    def shrink(self, flat: Floats, amount: float) -> Floats:
        """The L1 penalty's proximal step: weights move towards zero, and stop there."""
        if amount == 0:
            return flat
        reach = amount * self.penalised
        return flat - np.minimum(np.maximum(flat, -reach), reach)


def forward(layers: list[Layer], design: Floats) -> tuple[list[Floats], Floats]:
    """Each layer's input, and the log-odds."""
    inputs = [design]
    for weights, biases in layers[:-1]:
        outputs = (weights.T @ inputs[-1].T).T  # column-major, so that numpy's inner loops run along the rows
        outputs += biases
        inputs.append(np.maximum(outputs, 0.0, out=outputs))
    weights, biases = layers[-1]
    return inputs, inputs[-1] @ weights[:, 0] + biases[0]


def bounded(flat: Floats) -> Floats:
    return np.maximum(np.minimum(flat, MAX_WEIGHT), -MAX_WEIGHT)
