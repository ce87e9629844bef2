"""Newton's method on noised derivatives.

Damping and prior are multiples of the known noise. Under much noise this is a gradient ascent that favours a few
strong terms; as the noise goes to 0 it becomes plain Newton. Lengths are in scaled coordinates, where a typical row
has norm 1.
"""

import math

import numpy as np

from shared.arrays import Floats, Integers
from shared.protocol.work import Estimate
from shared.queries.newton import Gradient

CLIP = 0.55  # a missed fraud always reaches it, so none of the sensitivity is wasted
CURVATURE_CLIP = 0.125
SQUEEZE = 0.4  # of the gradient along the weights
INTERCEPT_SCALE = 0.25
DAMPING = 2.3  # noise alone moves a coordinate by 1/DAMPING a round
LONGEST_STEP = 3.0
RIDGE = 0.2
LASSO = 0.3
LASSO_BEND = 0.4  # the L1 penalty is rounded off within this of 0
FADE = 6.5  # a column whose weights are within so many of their own noisy steps of 0 is shrunk
SAMPLING = 0.4
FOCUS = 0.1  # a term's scale grows as this power of its importance
FOCUS_FLOOR = 0.08  # every term keeps enough of the clip to come back


class Fit:
    """`weights` and `scales` start with the intercept's."""

    def __init__(self, variances: Floats, sources: Integers, fraud_rate: float, units: float, rounds: int) -> None:
        self._variances, self._sources, self._rounds = variances, sources, rounds
        self._fraud_rate = fraud_rate
        # How far a coordinate of the gradient is from its expectation because the frauds are only a sample.
        self._sampling = SAMPLING * CLIP * math.sqrt(min(fraud_rate, 1 - fraud_rate) / units / len(variances))
        self.weights = np.append(math.log(fraud_rate / (1 - fraud_rate)), np.zeros(len(variances)))
        self.scales = self._normalised(np.ones(len(variances)))
        self._curvature = np.zeros((len(self.weights), len(self.weights)))
        self._curvature_noise = 0.0
        self._step, self._promised = np.zeros(len(self.weights)), 0.0
        self._radius = LONGEST_STEP
        self._history: list[Floats] = []
        self._jitter = np.zeros(len(variances))

    @property
    def best(self) -> Floats:
        """The mean of the later iterates, whose noise partly cancels; columns that noise could explain fade out."""
        mean = np.mean(self._history[len(self._history) // 2 :], axis=0)
        evidence = np.bincount(self._sources, (mean[1:] / np.maximum(self._jitter, 1e-30)) ** 2)[self._sources]
        return np.asarray(mean * np.append(1.0, np.sqrt(evidence / (evidence + FADE**2))))

    def learn_curvature(self, matrix: Floats, noise: float) -> None:
        self._curvature, self._curvature_noise = matrix / np.outer(self.scales, self.scales), noise

    def advance(self, query: Gradient, gradient: Estimate) -> None:
        scaled = self.weights / self.scales
        doubt = math.hypot(gradient.noise / math.sqrt(self._rounds), self._sampling)
        prior = np.append(0.0, doubt * (RIDGE + LASSO / np.hypot(scaled[1:], LASSO_BEND)))
        slope = query.stretched(gradient.mean, 1 / query.squeeze) - prior * scaled
        self._review_last_step(slope, gradient.noise)

        curvature = self._curvature * np.outer(self.scales, self.scales) + np.diag(prior)
        # Undoing the squeeze raised the noise along the axis, so the damping there rises with it.
        curvature += (1 / query.squeeze - 1) * DAMPING * gradient.noise * np.outer(query.axis, query.axis)
        strengths, directions = np.linalg.eigh(curvature)
        # Noise spreads the eigenvalues by about this much. A dishonest bank can make them negative, too.
        strengths = np.maximum(strengths - self._curvature_noise * math.sqrt(len(slope)), 0.0)
        along = directions.T @ slope
        damping = max(DAMPING * gradient.noise, doubt / 100, float(np.linalg.norm(along)) * 1e-6)
        while np.linalg.norm(along / (strengths + damping)) > self._radius:
            damping *= 1.2
        gains = directions / (strengths + damping)
        step = gains @ along

        self._step, self._promised = self.scales * step, float(slope @ step)
        self._jitter = (self.scales * gradient.noise * np.linalg.norm(gains, axis=1))[1:]
        moved = self.weights + self._step
        # Growing weights need a lower intercept. A damped step would leave it lagging, and that holds them back.
        lag = damping / (damping + max(curvature[0, 0], 0.0))
        moved[0] -= lag * (self._lift(moved) - self._lift(self.weights))
        self.weights = np.clip(moved, -1e4, 1e4)
        self._history.append(self.weights)
        self._refocus()

    def _lift(self, weights: Floats) -> float:
        """How far the scores' spread raises the log-odds of the mean probability, were the terms independent."""
        return (0.5 - self._fraud_rate) * float(self._variances @ weights[1:] ** 2)

    def _review_last_step(self, slope: Floats, noise: float) -> None:
        """Shorten the steps if the last one clearly went far past the top."""
        last = self._step / self.scales
        length = float(np.linalg.norm(last))
        if slope @ last < -0.7 * self._promised - 2 * noise * length:
            self._radius = max(length / 2, 1e-3)
        else:
            self._radius = min(self._radius * 1.3, LONGEST_STEP)

    def _refocus(self) -> None:
        """Give more of the clip to the terms that have mattered so far, and to their columns' other terms."""
        own = self.weights[1:] ** 2
        by_column = np.bincount(self._sources, own) / np.maximum(np.bincount(self._sources), 1)
        importance = own + by_column[self._sources]
        self.scales = self._normalised((FOCUS_FLOOR + importance / max(float(importance.mean()), 1e-30)) ** FOCUS)

    def _normalised(self, scales: Floats) -> Floats:
        return np.append(INTERCEPT_SCALE, scales / math.sqrt(max(float(self._variances @ scales**2), 0.01)))
