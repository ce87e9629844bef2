"""The closed set of models that a task may carry."""

from typing import Annotated

from pydantic import Field

from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel
from shared.models.trees import TreeModel

AnyModel = Annotated[LinearModel | MlpModel | TreeModel, Field(discriminator="kind")]
