"""The default learner: a scorecard fitted by a few rounds of Newton's method, with settings that follow the noise."""

import math
from dataclasses import dataclass

import numpy as np

from coordinator.learners import scorecard_fit as fitting
from coordinator.learners.evaluation import assess, score_histogram
from coordinator.learners.learner import Context, Stage, measure
from coordinator.learners.survey import Survey, survey
from coordinator.learners.survey_terms import choose_terms, recentre
from coordinator.learners.scorecard_calibration import calibration
from shared.accounting import HOLDOUT_SHARE
from shared.queries.scores import ScoreHistogram
from shared.arrays import Floats
from shared.models.encoder import Encoder
from shared.models.linear import LinearModel
from shared.queries.newton import Curvature, Gradient

ROUNDS = 14
CURVATURE_SHARE = 0.06
REACH = 0.4
OFFSETS = True
RAMPS = 0.6
FEWEST = 2
BASE = 12
FIRST = 0.01
SHOWS = 20
RISE = 1


@dataclass(frozen=True)
class Recipe:
    rounds: int
    ramps: int
    curvature_rounds: range

    @classmethod
    def choose(cls, found: Survey, rounds: int | None) -> "Recipe":
        columns, rarer = len(found.spreads), found.size * min(found.fraud_rate, 1 - found.fraud_rate)
        # Frauds for each column, in standard deviations of the privacy noise and the sampling error together.
        evidence = rarer / math.sqrt(columns * (found.unit_noise**2 + rarer / 25))
        ramps = min(int(RAMPS * math.sqrt(evidence)), 12, 300 // columns)
        rounds = rounds or ROUNDS
        # Below this, a released curvature would be all noise.
        shows = rarer > found.unit_noise * SHOWS * math.sqrt(columns)
        return cls(rounds, ramps if ramps > FEWEST else 0, range(0, rounds if shows else 1 if FIRST else 0, 2))


def scorecard(context: Context) -> Stage[None]:
    found = yield from survey(context)
    recipe = Recipe.choose(found, context.options.rounds)
    chosen, found = yield from recentre(context, found, choose_terms(found, recipe.ramps))
    variances = np.array([each.variance for each in chosen])
    reach = math.sqrt(BASE + REACH * float(variances.sum()))
    encoder = Encoder(terms=tuple(each.term for each in chosen), reach=reach)
    fit = fitting.Fit(variances / (1 + 0.8 * variances.sum() / reach**2), encoder.sources, found.fraud_rate, found.size, recipe.rounds)

    def model(weights: Floats) -> LinearModel:
        return LinearModel(inputs=context.columns, encoder=encoder, intercept=weights[0], weights=tuple(weights[1:]))

    left = 1 - found.spent
    for_curvature = left * (CURVATURE_SHARE if len(recipe.curvature_rounds) > 1 else FIRST)
    shares = np.linspace(1, RISE, recipe.rounds)
    for number, share in enumerate(shares / shares.sum() * (left - for_curvature)):
        at, scales, rate = model(fit.weights), tuple(fit.scales), found.fraud_rate if OFFSETS else None
        gradient = Gradient(model=at, scales=scales, clip=fitting.CLIP, fraud_rate=rate)
        curvature = Curvature(model=at, scales=scales, clip=fitting.CURVATURE_CLIP if number or not found.unit_noise or context.options.privacy_unit != 'row' else min(0.25, 1.5 * found.fraud_rate * (1 - found.fraud_rate)), fraud_rate=rate)
        requests = {"gradient": context.request(gradient, "training", share)}
        if number in recipe.curvature_rounds:
            requests["curvature"] = context.request(curvature, "training", for_curvature / len(recipe.curvature_rounds))
        aggregate = yield measure("training", **requests)
        if "curvature" in requests:
            fit.learn_curvature(curvature.unpack(aggregate["curvature"].mean), aggregate["curvature"].noise)
        fit.advance(aggregate["gradient"])
        context.propose(model(fit.average))

    yield from _finish(context, model(fit.average), 1 - found.holdout_spent)


def _finish(context: Context, fitted: LinearModel, share: float) -> Stage[None]:
    """One holdout histogram both calibrates the model and judges it: its bins move with the scores."""
    query = score_histogram(context, fitted)
    aggregate = yield measure("evaluation", scores=context.request(query, "holdout", share))
    shift, stretch = calibration(query, aggregate["scores"], aggregate.size * HOLDOUT_SHARE)
    final = LinearModel(
        inputs=fitted.inputs,
        encoder=fitted.encoder,
        intercept=shift + stretch * fitted.intercept,
        weights=tuple(stretch * weight for weight in fitted.weights),
    )
    moved = ScoreHistogram(model=final, edges=tuple(shift + stretch * edge for edge in query.edges), spread=query.spread)
    evaluation = assess(context, moved, aggregate)
    context.report(evaluation)
    context.propose(final, evaluation)
