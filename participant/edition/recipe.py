"""How the consortium's score and a bank's own trees become one calibrated model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from participant.edition.boosting import boost, can_learn, no_trees
from participant.edition.ranking import Bootstrap, rank
from shared.arrays import Flags, Floats, Integers, sigmoid
from shared.models.edition import EditionModel
from shared.models.registry import AnyModel
from shared.models.trees import TreeModel
from shared.schema import Column

START = 0.5  # of the consortium's log-odds, from which the trees are boosted

# Boosting talks down whatever the consortium sees in patterns that the bank has never had. So more of its score is
# added afterwards: the first of these amounts that does not clearly hurt on the bank's holdout. The last one leaves
# a harmful consortium model out altogether.
BLENDS = (2.0, 1.0, 0.5, 0.0, -START / 2, -START)
HARMLESS = 0.04  # the part of the best blend's average precision that may be lost; two frauds' worth, if that is more

PILOT_TREES = 30


@dataclass(frozen=True)
class Rows:
    values: Floats
    labels: Flags
    units: Integers
    consortium: Floats  # log-odds

    def only(self, chosen: Flags) -> Rows:
        return Rows(self.values[chosen], self.labels[chosen], self.units[chosen], self.consortium[chosen])


@dataclass(frozen=True)
class Mix:
    """An edition's log-odds are `slope` × (trees + `weight` × consortium) + `shift`."""

    weight: float = 1.0
    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def choose(cls, local: Floats, holdout: Rows) -> Mix:
        """`local` is what trees that never saw the holdout make of it."""
        blends = {blend: local + (START + blend) * holdout.consortium for blend in BLENDS}
        blend = BLENDS[0]
        if holdout.labels.any():
            bootstrap = Bootstrap.draw(holdout.units, holdout.labels, blends.values())
            found = {each: rank(blends[each], holdout.labels, bootstrap).average_precision for each in BLENDS}
            enough = max(found.values(), key=lambda draws: draws[0]) * (1 - max(HARMLESS, 2 / holdout.labels.sum()))
            # The holdout lacks the patterns that the blend is for, so only a loss that is beyond doubt counts.
            blend = next(each for each in BLENDS if np.quantile(found[each] - enough, 0.975) >= 0)
        return cls(START + blend, *_calibrate(blends[blend], holdout.labels, blends[0.0]))

    def apply(self, consortium: AnyModel, local: TreeModel) -> EditionModel:
        scaled = local.rescaled(self.shift, self.slope)
        return EditionModel(inputs=local.inputs, consortium=consortium, weight=self.slope * self.weight, local=scaled)


@dataclass(frozen=True)
class Editions:
    final: EditionModel  # from all rows
    trial: Floats  # the holdout's log-odds under the same recipe, from the other rows alone


def make_editions(consortium: AnyModel, rows: Rows, held_out: Flags) -> Editions:
    training, holdout = rows.only(~held_out), rows.only(held_out)
    if not (can_learn(training.labels) and held_out.any()):
        return Editions(Mix().apply(consortium, no_trees(consortium.inputs)), holdout.consortium)

    def local(part: Rows) -> TreeModel:
        return boost(consortium.inputs, part.values, part.labels, START * part.consortium, part.consortium)

    trial = local(training).margins(holdout.values)
    mix = Mix.choose(trial, holdout)
    calibrated = mix.slope * (trial + mix.weight * holdout.consortium) + mix.shift
    return Editions(mix.apply(consortium, local(rows)), calibrated)


def train_alone(inputs: Sequence[Column], values: Floats, labels: Flags) -> TreeModel:
    """What the bank would have without the consortium. A short pilot stands in for it in finding the hard rows."""
    if not can_learn(labels):
        return no_trees(inputs)
    nothing = np.zeros(len(labels))
    pilot = boost(inputs, values, labels, nothing, nothing, PILOT_TREES)
    return boost(inputs, values, labels, nothing, pilot.margins(values))


def _calibrate(margins: Floats, labels: Flags, unblended: Floats) -> tuple[float, float]:
    """Platt's slope and shift. With few frauds they stay near those that undo the blend's effect on the odds."""
    from scipy.optimize import minimize

    centre = float(margins.mean())
    centred = margins - centre
    expected = np.array([min((unblended.std() + 1e-9) / (centred.std() + 1e-9), 1.0), unblended.mean()])
    firmness = np.array([1 / 0.2**2, 1 / 2.0**2])

    def loss(line: Floats) -> tuple[float, Floats]:
        fitted, away = line[0] * centred + line[1], line - expected
        errors = sigmoid(fitted) - labels
        total = np.logaddexp(0, fitted).sum() - fitted[labels].sum() + firmness @ away**2 / 2
        return total, np.array([errors @ centred, errors.sum()]) + firmness * away

    slope, level = minimize(loss, expected, jac=True, method="L-BFGS-B", bounds=[(0.01, 5), (None, None)]).x
    return float(slope), float(level - slope * centre)
