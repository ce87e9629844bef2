"""Logistic regression and the MLP as one thing: dense layers whose parameters lie in one flat vector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from shared.arrays import Floats, coarse

MAX_PARAMETERS = 200_000
MAX_WEIGHT = 1e6  # with this and a bounded design, no layer overflows

Hidden = Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=1, max_length=4)]
Rounding = Callable[[Floats, int], Floats]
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

    def check(self, parameters: int) -> None:
        if not parameters == self.size <= MAX_PARAMETERS:
            raise ValueError(
                f"the layers need {self.size} parameters, of at most {MAX_PARAMETERS}, and got {parameters}"
            )

    def layers(self, flat: Floats) -> list[Layer]:
        """Views into `flat`, whose last value is the output's bias."""
        layers, start = [], 0
        for inputs, outputs in self.shapes:
            middle = start + inputs * outputs
            layers.append((flat[start:middle].reshape(inputs, outputs), flat[middle : middle + outputs]))
            start = middle + outputs
        return layers

    def initial(self, log_odds: float, random: np.random.Generator) -> Floats:
        """Parameters that give a typical row these log-odds.

        A network starts almost linear, with small first weights and every ReLU open. It then learns as quickly as
        logistic regression does, and bends only as far as the data pushes it through the noise.
        """
        flat = np.zeros(self.size)
        layers = self.layers(flat)
        if self.hidden:
            for weights, biases in layers[:-1]:
                weights[:], biases[:] = random.normal(0.0, len(weights) ** -0.5, weights.shape), 0.5
            layers[0][0][:] *= 0.1
            layers[-1][0][:, 0] = 2 * (-1.0) ** np.arange(self.hidden[-1]) / self.hidden[-1] ** 0.5
        flat[-1] = log_odds - forward(layers, np.zeros((1, self.terms)))[1][0]
        return flat

    def shrink(self, flat: Floats, amount: float) -> Floats:
        """The L1 penalty's proximal step: weights move towards zero, and stop there."""
        if amount == 0:
            return flat
        reach = amount * self.penalised
        return flat - np.minimum(np.maximum(flat, -reach), reach)


def as_is(values: Floats, axis: int) -> Floats:
    return values


def forward(layers: list[Layer], design: Floats, rounding: Rounding = coarse) -> tuple[list[Floats], Floats]:
    """Each layer's input, and the log-odds. With a coarse design, no bit of a row's result depends on its place."""
    inputs = [design]
    for weights, biases in layers[:-1]:
        # Column-major, so that numpy's inner loops run along the rows.
        outputs = (rounding(weights, 0).T @ inputs[-1].T).T
        outputs += biases
        inputs.append(rounding(np.maximum(outputs, 0.0, out=outputs), 1))
    weights, biases = layers[-1]
    return inputs, inputs[-1] @ rounding(weights, 0)[:, 0] + biases[0]


def bounded(flat: Floats) -> Floats:
    return np.maximum(np.minimum(flat, MAX_WEIGHT), -MAX_WEIGHT)
