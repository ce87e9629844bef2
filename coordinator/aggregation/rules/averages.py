"""Weighted means."""

from coordinator.aggregation.panel import Blend, Panel
from coordinator.aggregation.pull import pulls_on


def mean(panel: Panel) -> Blend:
    """Plain FedAvg: every claim is believed."""
    return panel.average(panel.sizes)


def bounded_pull(panel: Panel) -> Blend:
    """The mean, in which a bank loses weight if it pulls harder than its allowance."""
    return panel.average(panel.weights * pulls_on(panel).trust) if panel.tolerance else mean(panel)
