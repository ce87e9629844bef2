"""Watch AP on the holdout as FedAvg goes: stop when it no longer gains, and keep the best version."""

import math
from dataclasses import dataclass

from coordinator.learners.learner import Context
from coordinator.learners.survey import Survey
from shared.accounting import HOLDOUT_SHARE
from shared.evaluation import Metric
from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel

WATCH_SHARE = 0.5  # of what is left of the holdout's budget; the published model's evaluation gets the rest
LEAST_SIGNAL = 50  # holdout frauds, in standard deviations of one look's noise, for AP to be good to about 0.03
SUDDEN_DROP = 0.2  # of the AP before


def is_watched(context: Context, found: Survey, looks: int) -> bool:
    if (asked := context.options.evaluation.early_stopping) is not None:
        return asked
    return looks > 1 and found.frauds * HOLDOUT_SHARE >= LEAST_SIGNAL * found.unit_noise / math.sqrt(
        WATCH_SHARE / looks
    )


@dataclass(frozen=True)
class Look:
    round: int
    model: LinearModel | MlpModel
    value: float
    noise: float

    def fall_to(self, later: Look) -> float:
        """How much worse the later version surely is: the fall in AP, less what noise could explain."""
        return self.value - later.value - 2 * math.hypot(self.noise, later.noise)


class Watch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._peak: Look | None = None
        self._last: Look | None = None
        self.best: Look | None = None  # the latest version that may be a gain on all before it

    def record(self, round: int, model: LinearModel | MlpModel, precision: Metric) -> None:
        if precision.value is None:
            self.best = None  # with nothing to judge by, the latest version is the best guess
            return
        look = Look(round, model, precision.value, precision.noise)
        if self._last and self._last.fall_to(look) > SUDDEN_DROP * self._last.value:
            self._context.note(
                f"AP fell suddenly, from {self._last.value:.3f} after round {self._last.round} of training to "
                f"{look.value:.3f} after round {round}. Likely causes: a poisoned update (see the banks' anomaly "
                "scores), a learning rate that is too high, or banks so different that local epochs pull apart "
                "(set training.non_iid)."
            )
        if self._peak is None or self._peak.fall_to(look) < 0:
            self.best = look
        if self._peak is None or look.value > self._peak.value:
            self._peak = look
        self._last = look

    def has_stalled(self, round: int) -> bool:
        return self.best is not None and round - self.best.round >= self._context.options.evaluation.patience
