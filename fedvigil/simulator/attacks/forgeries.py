"""Attacks on what a bank releases. Each gives the attackers' rows for one named sum, per unit of size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from coordinator.aggregation.panel import TINY, Blend, Panel
from shared.arrays import Flags, Floats

IPM_STRENGTH = 2.0  # with a third of the weight, this cancels the honest mean
STRENGTHS = 2.0 ** np.arange(-3, 2.5, 0.5)


@dataclass(frozen=True)
class Sight:
    """What the attackers know of one sum: more than real ones would, who cannot read the others' releases."""

    panel: Panel  # the true releases
    attackers: Flags
    kind: str  # of the query, or of the work if it has none
    rule: Callable[[Panel], Blend]
    random: np.random.Generator

    @property
    def own(self) -> Floats:
        return self.panel.values[self.attackers]

    @property
    def peers(self) -> Flags:
        """The honest banks. Attackers who see none take themselves for a sample of them."""
        return self.attackers if self.attackers.all() else ~self.attackers

    @property
    def honest_mean(self) -> Floats:
        return self.panel.average(self.panel.sizes * self.peers).mean

    def all_say(self, row: Floats) -> Floats:
        return np.tile(row, (len(self.own), 1))

    def with_rows(self, rows: Floats) -> Panel:
        values = self.panel.values.copy()
        values[self.attackers] = rows
        return replace(self.panel, values=values)


def scale(sight: Sight) -> Floats:
    return 10 * sight.own


def flip_sign(sight: Sight) -> Floats:
    return -10 * sight.own


def not_a_number(sight: Sight) -> Floats:
    return np.full_like(sight.own, np.nan)


def inflate(sight: Sight) -> Floats:
    """Every sum of a bank a thousand times the size, counts included."""
    return 1000 * sight.own


def inner_product(sight: Sight) -> Floats:
    """Inner-product manipulation: the opposite of the honest mean."""
    return sight.all_say(-IPM_STRENGTH * sight.honest_mean)


def little_is_enough(sight: Sight) -> Floats:
    """In every coordinate, stand as far below the mean as still leaves enough honest banks outside to win a vote."""
    banks, honest = len(sight.attackers), sight.panel.values[sight.peers]
    supporters = max(banks // 2 + 1 - len(sight.own), 1)
    spreads = max(NormalDist().inv_cdf(max(1 - supporters / banks, 0.5)), 0.25)
    return sight.all_say(honest.mean(axis=0) - spreads * honest.std(axis=0))


def poison_survey(sight: Sight) -> Floats:
    """Claim that half the units are fraud, and that every bin, however far out, is as full as any other."""
    if sight.kind == "counts" or sight.kind.startswith("histogram"):
        return np.repeat(sight.own.mean(axis=1, keepdims=True), sight.own.shape[1], axis=1)
    return sight.own


def adaptive_drift(sight: Sight) -> Floats:
    """Push the same arbitrary way every round. The data hardly constrains most directions, so a small bias adds up."""
    return _strongest_push(sight, -np.ones_like(sight.honest_mean))


def adaptive_oppose(sight: Sight) -> Floats:
    """Push against the honest mean."""
    return _strongest_push(sight, -sight.honest_mean)


def _strongest_push(sight: Sight, direction: Floats) -> Floats:
    """Run the coordinator's own rule on each strength, and keep the one that moves its result furthest.

    Each attacker draws fresh noise of the expected size, so that it does not stand out by having none.
    """
    panel, mean = sight.panel, sight.honest_mean
    direction = direction / max(float(np.linalg.norm(direction)), TINY)
    typical = np.median((np.linalg.norm(panel.values - mean, axis=1) * panel.sizes)[sight.peers])
    push = np.outer(typical / panel.sizes[sight.attackers], direction)
    cover = mean + sight.random.standard_normal(push.shape) * panel.noise[sight.attackers, None]
    tries: list[Floats] = [cover + strength * push for strength in STRENGTHS]
    return max(tries, key=lambda rows: float(sight.rule(sight.with_rows(rows)).mean @ direction))
