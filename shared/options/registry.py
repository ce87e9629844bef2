"""Every model and aggregator that a run may name, with what each implies for the run's other options.

It is plain data, so that a bank judges an offer by it without the coordinator's code. The coordinator finds that code
by the `function` that each line names.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ModelEntry:
    function: str  # a learner, as FILE:FUNCTION in coordinator/learners/
    has_coefficients: bool = False  # for review rules to check
    trains_locally: bool = False  # by FedAvg, so it takes the `training` options and can stop early
    has_hidden_layers: bool = False


@dataclass(frozen=True)
class AggregatorEntry:
    function: str  # a rule, as FILE:FUNCTION in coordinator/aggregation/rules/
    is_robust: bool = True
    is_coordinate_wise: bool = False


MODELS: Mapping[str, ModelEntry] = {
    "scorecard": ModelEntry("scorecard:scorecard", has_coefficients=True),
    "logistic": ModelEntry("fedavg:fedavg", has_coefficients=True, trains_locally=True),
    "trees": ModelEntry("trees:trees"),
    "mlp": ModelEntry("fedavg:fedavg", trains_locally=True, has_hidden_layers=True),
}

AGGREGATORS: Mapping[str, AggregatorEntry] = {
    "default": AggregatorEntry("averages:bounded_pull"),
    "mean": AggregatorEntry("averages:mean", is_robust=False),
    "median": AggregatorEntry("coordinates:median", is_coordinate_wise=True),
    "trimmed-mean": AggregatorEntry("coordinates:trimmed_mean", is_coordinate_wise=True),
    "geometric-median": AggregatorEntry("distances:geometric_median"),
    "multi-krum": AggregatorEntry("distances:multi_krum"),
    "distance-drop": AggregatorEntry("distances:distance_drop"),
    "distance-weight": AggregatorEntry("distances:distance_weight"),
}
