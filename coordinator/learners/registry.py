"""Which learner trains which model."""

from collections.abc import Mapping

from coordinator.learners.fedavg import fedavg
from coordinator.learners.learner import Learner
from coordinator.learners.scorecard import scorecard
from shared.options.run import ModelName

LEARNERS: Mapping[ModelName, Learner] = {
    "scorecard": scorecard,
    "logistic": fedavg,
    "mlp": fedavg,
}
