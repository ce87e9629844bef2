"""Which learner trains which model."""

from collections.abc import Mapping

from coordinator.learners.fedavg import fedavg
from coordinator.learners.learner import Learner
from coordinator.learners.scorecard import scorecard
from coordinator.learners.trees import trees
from shared.options.run import ModelName

LEARNERS: Mapping[ModelName, Learner] = {
    "scorecard": scorecard,
    "trees": trees,
    "logistic": fedavg,
    "mlp": fedavg,
}
