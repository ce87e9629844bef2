"""The gradient of the log loss, with each row's norm found without building that row's gradient."""

import numpy as np

from participant.privacy.block import Block
from participant.privacy.clipping import Contributions
from shared.arrays import Floats, coarse, sigmoid
from shared.models.flat import Layer, Network, Rounding, as_is, forward


def piece_rows(network: Network) -> int:
    """How many rows to take at a time, for the layers to stay in the processor's cache."""
    return 1024 if network.hidden else 8192


def gradient(layers: list[Layer], class_weights: tuple[float, float], block: Block) -> Contributions:
    """For a block whose values are the coarse design. A unit's norm is the sum of its rows', synthetic ones included.

    A row's gradient in one layer is the outer product of that layer's input (and a 1, for the bias) with the signal
    sent back to it, so its norm is the product of their norms.
    """
    inputs, residuals, signals = _backward(layers, class_weights, block.values, block.labels, coarse)
    squares = [block.remember("squares", None, lambda: _squares(block.values) + 1)]
    squares += [_squares(activations) + 1 for activations in inputs[1:]]
    total = squares[-1]
    for square, signal in zip(squares, signals, strict=False):
        total = total + square * _squares(signal)
    norms = np.abs(residuals) * np.sqrt(total)
    return Contributions.of_rows(block, norms, lambda factors: _add_up(inputs, residuals * factors, signals))


def unclipped_gradient(
    layers: list[Layer], class_weights: tuple[float, float], design: Floats, labels: Floats
) -> Floats:
    return _add_up(*_backward(layers, class_weights, design, labels, as_is))


def _backward(
    layers: list[Layer], class_weights: tuple[float, float], design: Floats, labels: Floats, rounding: Rounding
) -> tuple[list[Floats], Floats, list[Floats]]:
    """Each layer's input, the weighted residuals, and the log-odds' derivative by each hidden layer's output."""
    inputs, margins = forward(layers, design, rounding)
    clean, fraud = class_weights
    residuals = sigmoid(margins) - labels
    residuals *= clean if clean == fraud else clean + (fraud - clean) * labels
    signals: list[Floats] = []
    for (weights, _), activations in zip(layers[:0:-1], inputs[:0:-1], strict=True):
        signal = (activations > 0).astype(np.float64)
        signal *= (rounding(weights, 1) @ rounding(signals[0], 1).T).T if signals else weights[:, 0]
        signals.insert(0, signal)
    return inputs, residuals, signals


def _add_up(inputs: list[Floats], residuals: Floats, signals: list[Floats]) -> Floats:
    parts = []
    for activations, signal in zip(inputs, signals, strict=False):
        parts += [((activations.T * residuals) @ signal).ravel(), residuals @ signal]
    return np.concatenate([*parts, residuals @ inputs[-1], residuals.sum(keepdims=True)])


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares
