"""Make scores read as probabilities. Clipping holds back the frauds more than the clean rows, so a fit runs low."""

from collections.abc import Callable

import numpy as np

from coordinator.learners.evaluation import assess, score_histogram
from coordinator.learners.learner import Context, Stage, measure
from shared.accounting import HOLDOUT_SHARE
from shared.arrays import Floats, sigmoid
from shared.models.registry import AnyModel
from shared.protocol.work import Estimate
from shared.queries.scores import ScoreHistogram

# What is expected of a fit before the holdout is seen: one standard deviation of each correction.
SHIFT_DOUBT = 0.7
LOG_STRETCH_DOUBT = 0.2
DOUBTS = np.linspace(-4, 4, 81)


def calibrate_and_propose(
    context: Context, fitted: AnyModel, rescaled: Callable[[float, float], AnyModel], share: float
) -> Stage[None]:
    """A run's last round. `rescaled(shift, stretch)` is the model with log-odds shift + stretch × those of `fitted`.

    One holdout histogram both calibrates the model and judges it, since its bins move with the scores.
    """
    query = score_histogram(context, fitted)
    aggregate = yield measure("evaluation", scores=context.request(query, "holdout", share))
    shift, stretch = calibration(query, aggregate["scores"], aggregate.size * HOLDOUT_SHARE)
    final, edges = rescaled(shift, stretch), tuple(shift + stretch * edge for edge in query.edges)
    evaluation = assess(context, query.model_copy(update={"model": final, "edges": edges}), aggregate)
    context.report(evaluation)
    context.propose(final, evaluation)


def calibration(query: ScoreHistogram, released: Estimate, units: float) -> tuple[float, float]:
    """The (shift, stretch) of the log-odds under which expected and released frauds agree, as far as the noise shows.

    This is Platt scaling by its two moment conditions. They are linear in the release, so the noise in the many
    empty bins cancels, where a likelihood would take it for rows. The ranking does not change.
    """
    edges = np.array(query.edges[::-1])
    middles = np.concatenate([edges[:1], (edges[1:] + edges[:-1]) / 2, edges[-1:]])
    clean, fraud = _counts(query, released.mean * units)
    pivot = float(middles[np.argmax(np.cumsum(fraud) >= fraud.sum() / 2)])
    tests = np.stack([np.ones(query.bins), np.tanh((middles - pivot) / 3)], axis=1)

    # Each test is also taken of pure noise, to see how much of it there is: `noises` is release × class × bins.
    noises = _counts(query, np.eye(query.length) * released.noise * units) if released.noise else np.zeros((1, 2, 1))
    if fraud.sum() <= 2.5 * np.linalg.norm(noises[:, 1].sum(axis=-1)):
        return 0.0, 1.0  # the frauds do not show, and any fit would be to the noise
    variances = ((_residuals(noises[:, 0], noises[:, 1], sigmoid(middles)) @ tests) ** 2).sum(axis=0)
    variances += (fraud.sum() + 1) * np.array([0.7, 0.2])  # the holdout is only a sample

    shifts, log_stretches = np.meshgrid(DOUBTS * SHIFT_DOUBT, DOUBTS * LOG_STRETCH_DOUBT)
    margins = pivot + shifts[..., None] + np.exp(log_stretches)[..., None] * (middles - pivot)
    misses = _residuals(clean, fraud, sigmoid(margins)) @ tests
    best = np.argmin((misses**2 / variances).sum(axis=-1) + DOUBTS**2 + DOUBTS[:, None] ** 2)
    stretch = float(np.exp(log_stretches.flat[best]))
    return float(shifts.flat[best]) + pivot * (1 - stretch), stretch


def _counts(query: ScoreHistogram, released: Floats) -> Floats:
    return np.diff(query.running_totals(released), prepend=0.0)


def _residuals(clean: Floats, fraud: Floats, probabilities: Floats) -> Floats:
    return fraud * (1 - probabilities) - clean * probabilities
