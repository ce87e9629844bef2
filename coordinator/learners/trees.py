"""Federated boosted trees: drawn at random under privacy, and grown greedily without it."""

import math

from coordinator.learners.calibration import calibrate_and_propose
from coordinator.learners.learner import Context, Stage
from coordinator.learners.survey import survey
from coordinator.learners.survey_spreads import Distribution, Frequencies
from coordinator.learners.trees_greedy import boost_greedily
from coordinator.learners.trees_private import boost_privately
from shared.models.trees import TreeModel


def trees(context: Context) -> Stage[None]:
    found = yield from survey(context)
    base = math.log(found.fraud_rate / (1 - found.fraud_rate))
    empty = TreeModel(inputs=context.columns, base=base, trees=(), typical=tuple(map(_typical, found.spreads)))
    boost = boost_privately if context.options.privacy else boost_greedily
    model = yield from boost(context, found, empty)
    yield from calibrate_and_propose(context, model, model.rescaled, 1 - found.holdout_spent)


def _typical(spread: Distribution | Frequencies) -> float | None:
    if spread.blank > 0.5:
        return None
    return spread.centre if isinstance(spread, Distribution) else float(spread.shares.argmax())
