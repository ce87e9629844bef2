"""Newton's method on noised derivatives. Every constant is in units of the known noise, so none suits one data set.

Under noise it is a damped gradient ascent with a sparse prior; as the noise goes to 0 it becomes plain Newton.
"""

import math

import numpy as np

from shared.arrays import Floats, Integers
from shared.protocol.work import Estimate

CLIP = 0.55  # of a gradient, where a typical row has norm 1
CURVATURE_CLIP = 0.125
INTERCEPT_SCALE = 0.33
DAMPING = 2.4
LONGEST_STEP = 2.2
MOMENTUM = 0
RIDGE = 0.2
LASSO = 0.6
SAMPLING = 0.4
BURN_IN = 0.5
SHRINK = 0.0
SOFT = 0.15
FOCUS = 0.22
FOCUS_FLOOR = 0.08
FOCUS_SHARED = 0.5


class Fit:
    """`weights` and `scales` start with the intercept's."""

    def __init__(self, variances: Floats, sources: Integers, fraud_rate: float, units: float, rounds: int) -> None:
        self._variances, self._sources, self._rounds = variances, sources, rounds
        # How far a coordinate of the gradient is from its expectation because the frauds are only a sample.
        self._sampling = SAMPLING * CLIP * math.sqrt(min(fraud_rate, 1 - fraud_rate) / units / len(variances))
        self.weights = np.append(math.log(fraud_rate / (1 - fraud_rate)), np.zeros(len(variances)))
        self.scales = self._normalised(np.ones(len(variances)))
        self._curvature = np.zeros((len(self.weights), len(self.weights)))
        self._curvature_noise = 0.0
        self._step = np.zeros(len(self.weights))
        self._promised = 0.0
        self._radius = LONGEST_STEP
        self._history: list[Floats] = []

    @property
    def average(self) -> Floats:
        """Of the later iterates, whose noise partly cancels."""
        mean = np.mean(self._history[int(len(self._history) * BURN_IN) :], axis=0)
        return np.asarray(mean * mean**2 / (mean**2 + (SHRINK * self._jitter) ** 2 + 1e-300))

    def learn_curvature(self, matrix: Floats, noise: float) -> None:
        self._curvature, self._curvature_noise = matrix / np.outer(self.scales, self.scales), noise

    def advance(self, gradient: Estimate) -> None:
        scaled = self.weights / self.scales
        doubt = math.hypot(gradient.noise / math.sqrt(self._rounds), self._sampling)
        prior = doubt * (RIDGE + LASSO / np.sqrt(scaled**2 + SOFT))
        prior[0] = 0.0
        slope = gradient.mean - prior * scaled
        self._review_last_step(slope, gradient.noise)

        strengths, directions = np.linalg.eigh(self._curvature * np.outer(self.scales, self.scales) + np.diag(prior))
        # Noise spreads the eigenvalues by up to √(2·size) of its own standard deviations.
        strengths = np.maximum(strengths - 0.67 * self._curvature_noise * math.sqrt(2 * len(slope)), 0.0)
        along = directions.T @ slope
        damping = max(DAMPING * gradient.noise, doubt / 100, float(np.linalg.norm(along)) * 1e-6)
        while np.linalg.norm(along / (strengths + damping)) > self._radius:
            damping *= 1.2
        step = directions @ (along / (strengths + damping))

        self._jitter = self.scales * gradient.noise * np.linalg.norm(directions / (strengths + damping), axis=1)
        self._jitter[0] = 0.0
        self._step = self.scales * step + (MOMENTUM * self._step if gradient.noise > self._sampling else 0.0)
        self._promised = float(slope @ (self._step / self.scales))
        self.weights = np.clip(self.weights + self._step, -1e4, 1e4)
        self._history.append(self.weights)
        self._refocus()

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
        importance = (1 - FOCUS_SHARED) * own + FOCUS_SHARED * by_column[self._sources]
        self.scales = self._normalised((FOCUS_FLOOR + importance / max(float(importance.mean()), 1e-30)) ** FOCUS)

    def _normalised(self, scales: Floats) -> Floats:
        return np.append(INTERCEPT_SCALE, scales / math.sqrt(max(float(self._variances @ scales**2), 0.01)))
