"""Boosting under noise. Choosing each split by its gain would cost more than it gives, so splits are drawn at random.

One round finds which ladders bear on fraud at all. Each later round draws many small trees from those ladders, and
gives their leaves damped Newton steps. The trees of a round share one clip, and their noise averages out again.
"""

import math
from collections.abc import Iterator

import numpy as np

from coordinator.learners.learner import Context, Stage, measure
from coordinator.learners.survey import Survey
from coordinator.learners.trees_ladders import Ladder, find_ladders
from shared.arrays import Floats
from shared.models.tree import Split, Tree
from shared.models.trees import MAX_TREES, TreeModel
from shared.queries.trees import LeafSums, TreeSlopes

SCREENING_SHARE = 0.33
UNSCREENED = 0.03  # the part of the draws that goes to all ladders alike
TREES_A_ROUND = 32
DEPTH = 3
FIRST_CLIP, CLIP = 0.7, 0.45  # after the first round, only frauds that the model misses have large residuals
RATE = 3.0  # a round's trees seldom test the same thing, so their mean step would be far too short
LONGEST_STEP = 1.9

EVERYONE = Tree(splits=(), values=(0.2,))


def boost_privately(context: Context, found: Survey, model: TreeModel) -> Stage[TreeModel]:
    if not (ladders := find_ladders(context.columns, found.spreads)):
        context.note("No column's values show through the noise, so the model is the fraud rate alone.")
        return model
    rounds, left = context.options.rounds or _choose_rounds(found), 1 - found.spent
    chances = yield from _screen(context, model, ladders, left * SCREENING_SHARE)
    count, share = min(TREES_A_ROUND, MAX_TREES // rounds), left * (1 - SCREENING_SHARE) / rounds

    averaged = model
    for number in range(rounds):
        probes = (EVERYONE, *_draw_probes(context.random, ladders, chances, count))
        query = LeafSums(model=model, probes=probes, clip=CLIP if number else FIRST_CLIP, fraud_rate=found.fraud_rate)
        released = (yield measure("training", leaves=context.request(query, "training", share)))["leaves"]
        # However large ε is, a leaf of one or two units proves little.
        doubt = released.noise + 1 / found.size / math.sqrt(count)
        overall, *sums = query.split(released.mean)
        shift = float(_steps(overall, doubt)[0]) / 2
        grown = [
            Tree(splits=probe.splits, values=tuple(_steps(each, doubt) * np.sign(probe.values) * RATE / count))
            for probe, each in zip(probes[1:], sums, strict=True)
        ]
        model = model.plus(grown, shift)
        # The mean of the last half of the models is the last model with its later trees faded out.
        fade = min((rounds - number) / math.ceil(rounds / 2), 1.0)
        averaged = averaged.plus((tree.scaled(fade) for tree in grown), fade * shift)
        context.propose(averaged)
    return averaged


def _choose_rounds(found: Survey) -> int:
    """More where the rarer class stands further out of the noise."""
    rarer = found.size * min(found.fraud_rate, 1 - found.fraud_rate)
    return int(np.clip(5 * (rarer / found.unit_noise) ** 0.28, 8, 40))


def _screen(context: Context, model: TreeModel, ladders: list[Ladder], share: float) -> Stage[Floats]:
    """Each ladder's chance of being drawn."""
    probes, variances = zip(*(ladder.probe() for ladder in ladders), strict=True)
    query = TreeSlopes(model=model, probes=probes, clip=math.sqrt(sum(variances)))
    slopes = (yield measure("screening", slopes=context.request(query, "training", share)))["slopes"]
    evidence = np.maximum((slopes.mean / slopes.noise) ** 2 - 1, 0) ** 0.8
    chances: Floats = evidence / max(evidence.sum(), 1e-9) + UNSCREENED / len(ladders)
    return chances / float(chances.sum())


def _draw_probes(random: np.random.Generator, ladders: list[Ladder], chances: Floats, count: int) -> Iterator[Tree]:
    """Trees in which every leaf is split by each of DEPTH draws."""
    # Evenly spaced, so that each ladder comes up about as often as its chance says.
    draws = (random.permutation(count * DEPTH) + random.random()) / (count * DEPTH)
    for drawn in np.searchsorted(np.cumsum(chances)[:-1], draws).reshape(count, DEPTH):
        tests = {ladders[it].split_at(random.random()): ladders[it].rare_passes for it in drawn}
        splits: list[Split] = []
        common = 0
        for level, (split, rare_passes) in enumerate(tests.items()):
            splits += [split._replace(leaf=leaf) for leaf in range(2**level)]
            common += 0 if rare_passes else 2**level
        # Most rows are on no rare side. Their leaf is left out, which spares the clip for the others.
        scales = tuple((leaf != common) / math.sqrt(count) for leaf in range(len(splits) + 1))
        yield Tree(splits=tuple(splits), values=scales)


def _steps(sums: Floats, doubt: float) -> Floats:
    """Newton steps, damped by the noise, and shrunk where noise alone could explain the residuals."""
    residuals, variances = sums
    belief = residuals**2 / (residuals**2 + 0.4 * doubt**2)
    steps: Floats = belief * residuals / (np.maximum(variances, 0) + 1.2 * doubt)
    return np.clip(steps, -LONGEST_STEP, LONGEST_STEP)
