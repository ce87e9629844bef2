"""The rule behind each aggregator that `shared.options.registry` lists."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name

from coordinator.aggregation.panel import Blend, Panel
from shared.options.registry import AGGREGATORS

RULES: Mapping[str, Callable[[Panel], Blend]] = {
    name: resolve_name(f"coordinator.aggregation.rules.{entry.function}") for name, entry in AGGREGATORS.items()
}
