"""Local gradient descent. It does not know whether its gradients are exact or noised."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from shared.arrays import Floats
from shared.models.flat import bounded
from shared.protocol.train import Train

Gradient = Callable[[Floats], Floats]  # one batch's mean gradient, at the given parameters


@dataclass(frozen=True)
class Descent:
    update: Floats  # before the L1 penalty, unless banks take different numbers of steps
    mean_gradient: Floats


def descend(work: Train, gradients: Iterable[Gradient], steer: Floats | float = 0.0) -> Descent:
    """Dual averaging: the steps add up unshrunk, and each gradient is taken where the L1 penalty so far puts them.

    `steer` is added to every gradient.
    """
    network, rate = work.network, work.learning_rate
    decay = work.l2 * network.penalised
    parameters = position = work.parameters
    total, steps = np.zeros(network.size), 0
    for steps, gradient_at in enumerate(gradients, start=1):
        gradient = gradient_at(parameters)
        total += gradient
        step = rate * (gradient + steer + decay * parameters)
        if (length := math.sqrt(step @ step)) > work.stride:
            step *= work.stride / length
        position = position - step
        parameters = bounded(network.shrink(position, steps * rate * work.l1))
    return Descent((parameters if work.batch_rows else position) - work.parameters, total / max(steps, 1))
