"""The default learner: a scorecard fitted by a few rounds of Newton's method, with settings that follow the noise."""

import math
from dataclasses import dataclass

import numpy as np

from coordinator.learners.calibration import calibrate_and_propose
from coordinator.learners.learner import Context, Stage, measure
from coordinator.learners.scorecard_fit import CLIP, CURVATURE_CLIP, SQUEEZE, Fit
from coordinator.learners.survey import Survey, survey
from coordinator.learners.survey_terms import Chosen, choose_terms, recentre
from shared.arrays import Floats
from shared.models.encoder import Encoder
from shared.models.linear import LinearModel
from shared.queries.newton import Curvature, Gradient

ROUNDS = 13
CURVATURE_SHARE = 0.06
RAMPS = 0.65  # for each number, times the root of the evidence
CURVATURE_ROWS = 1_000_000  # about so many show the curvature well enough, if those near the boundary come first
MOST_RAMPS = 12
MOST_RAMPS_IN_ALL = 300  # a bank keeps rows × terms in memory


@dataclass(frozen=True)
class Schedule:
    """What the survey's counts and noise can support."""

    rounds: int
    ramps: int
    curvature_rounds: range

    @classmethod
    def choose(cls, found: Survey, rounds: int) -> Schedule:
        columns, rarer = len(found.spreads), found.size * min(found.fraud_rate, 1 - found.fraud_rate)
        # The frauds' pull on one column, in standard deviations of privacy noise and sampling error together.
        evidence = rarer / math.sqrt(columns * (found.unit_noise**2 + rarer / 25))
        ramps = min(int(RAMPS * math.sqrt(evidence)), MOST_RAMPS, MOST_RAMPS_IN_ALL // columns)
        curvature_shows = rarer > 20 * found.unit_noise * math.sqrt(columns)
        return cls(rounds, ramps if ramps >= 3 else 0, range(0, rounds if curvature_shows else 0, 2))


def scorecard(context: Context) -> Stage[None]:
    found = yield from survey(context)
    schedule = Schedule.choose(found, context.options.rounds or ROUNDS)
    chosen, found = yield from recentre(context, found, choose_terms(found, schedule.ramps))
    fitted = yield from _train(context, found, schedule, chosen)
    yield from calibrate_and_propose(context, fitted, fitted.rescaled, 1 - found.holdout_spent)


def _train(context: Context, found: Survey, schedule: Schedule, chosen: list[Chosen]) -> Stage[LinearModel]:
    variances = np.array([each.variance for each in chosen])
    # The constant leaves room for one extreme value where there are few columns.
    reach = math.sqrt(12 + 0.4 * variances.sum())
    encoder = Encoder(terms=tuple(each.term for each in chosen), reach=reach)
    shrunk = variances / (1 + 0.8 * variances.sum() / reach**2)
    fit = Fit(shrunk, encoder.sources, found.fraud_rate, found.size, schedule.rounds)

    def model(weights: Floats) -> LinearModel:
        return LinearModel(inputs=context.columns, encoder=encoder, intercept=weights[0], weights=tuple(weights[1:]))

    for_curvature = (1 - found.spent) * CURVATURE_SHARE if schedule.curvature_rounds else 0.0
    squeeze = SQUEEZE if context.options.privacy else 1.0
    sure = _sure(context, found)
    for number in range(schedule.rounds):
        at, scales = model(fit.weights), tuple(fit.scales)
        gradient = Gradient(model=at, scales=scales, clip=CLIP, squeeze=squeeze, fraud_rate=found.fraud_rate)
        curvature = Curvature(model=at, scales=scales, clip=CURVATURE_CLIP, fraud_rate=found.fraud_rate, sure=sure)
        requests = {
            "gradient": context.request(gradient, "training", (1 - found.spent - for_curvature) / schedule.rounds)
        }
        if number in schedule.curvature_rounds:
            requests["curvature"] = context.request(
                curvature, "training", for_curvature / len(schedule.curvature_rounds)
            )
        aggregate = yield measure("training", **requests)
        if "curvature" in requests:
            fit.learn_curvature(curvature.unpack(aggregate["curvature"].mean), aggregate["curvature"].noise)
        fit.advance(gradient, aggregate["gradient"])
        context.propose(model(fit.best))
    return model(fit.best)


def _sure(context: Context, found: Survey) -> float | None:
    """The log-odds beyond which a large consortium's curvature is sampled.

    Not for customers, whose rows would all weigh more at once and so be clipped; and not with privacy off, where no
    noise would excuse a small bank's sampling error.
    """
    if found.size <= CURVATURE_ROWS or not context.options.privacy or context.options.privacy_unit != "row":
        return None
    rarer = found.size * min(found.fraud_rate, 1 - found.fraud_rate)
    return -math.log(min(rarer / CURVATURE_ROWS, CURVATURE_CLIP / 2))
