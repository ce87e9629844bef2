"""The learner behind each model that `shared.options.registry` lists."""

from collections.abc import Mapping
from pkgutil import resolve_name

from coordinator.learners.learner import Learner
from shared.options.registry import MODELS

LEARNERS: Mapping[str, Learner] = {
    name: resolve_name(f"coordinator.learners.{entry.function}") for name, entry in MODELS.items()
}
