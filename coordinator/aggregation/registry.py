"""The rules, by the name that a run's `aggregator` option gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from coordinator.aggregation.panel import Blend, Panel
from coordinator.aggregation.rules import averages, coordinates, distances


@dataclass(frozen=True)
class Rule:
    blend: Callable[[Panel], Blend]
    is_robust: bool = True


RULES: Mapping[str, Rule] = {
    "default": Rule(averages.bounded_pull),
    "mean": Rule(averages.mean, is_robust=False),
    "median": Rule(coordinates.median),
    "trimmed-mean": Rule(coordinates.trimmed_mean),
    "geometric-median": Rule(distances.geometric_median),
    "multi-krum": Rule(distances.multi_krum),
    "distance-drop": Rule(distances.distance_drop),
    "distance-weight": Rule(distances.distance_weight),
}
