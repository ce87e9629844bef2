"""A bank edition: the consortium model plus the bank's own trees. It is not private, and no task can carry one."""

from typing import Literal, Self

from pydantic import model_validator

from shared.arrays import Floats
from shared.message import Weight
from shared.models.model import Model
from shared.models.registry import AnyModel
from shared.models.trees import TreeModel


class EditionModel(Model):
    """A row's log-odds are `weight` times the consortium model's, plus the local trees'."""

    kind: Literal["edition"] = "edition"
    consortium: AnyModel
    weight: Weight
    local: TreeModel

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if not self.inputs == self.consortium.inputs == self.local.inputs:
            raise ValueError("an edition and its two parts must have the same inputs")
        return self

    def margins(self, values: Floats) -> Floats:
        return self.weight * self.consortium.margins(values) + self.local.margins(values)

    def explained(self, values: Floats) -> tuple[Floats, Floats]:
        (margins, effects), (local, local_effects) = self.consortium.explained(values), self.local.explained(values)
        effects *= self.weight
        effects += local_effects
        return self.weight * margins + local, effects
