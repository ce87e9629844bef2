"""Options of FedAvg, which trains the `logistic` and `mlp` models. Those left unset follow from released counts."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.message import Message
from shared.models.flat import Hidden

MAX_EPOCHS = 50
MOST_PER_FRAUD = 3.0

Rebalancing = Literal["none", "smote", "class-weights"]
LearningRate = Annotated[float, Field(ge=1e-8, le=1e4)]
Penalty = Annotated[float, Field(ge=0, le=100)]
FraudWeight = Annotated[float, Field(ge=1, le=1e6)]


class SmoteOptions(Message):
    ratio: float | None = Field(
        None, gt=0, le=1, description="Frauds wanted per clean row; by default 3 × the bank's rate, within 0.2 to 0.5."
    )
    neighbours: int = Field(5, ge=1, le=50, description="k. It drops by itself where frauds are few.")
    weight: float = Field(0.0, ge=0, le=0.5, description="α: a bank weighs its rows plus α × its synthetic rows.")

    def per_fraud(self, clean: float, fraud: float) -> float:
        """Synthetic rows for each real fraud: enough for the ratio, unless that passes the cap."""
        clean, fraud = max(clean, 0.0), max(fraud, 1e-9)  # noise can take a count below zero
        ratio = self.ratio or min(max(3 * fraud / (clean + fraud), 0.2), 0.5)
        return min(max(ratio * clean / fraud - 1, 0.0), MOST_PER_FRAUD)


class TrainingOptions(Message):
    local_epochs: int | None = Field(None, ge=1, le=MAX_EPOCHS, description="E: passes over its rows in each round.")
    client_fraction: float | None = Field(None, gt=0, le=1, description="C: the share of banks asked in each round.")
    non_iid: bool = Field(False, description="The banks differ strongly: E defaults to 1, and C to at most 0.5.")
    batch_size: int | None = Field(None, ge=1, le=10**9, description="Units in a batch, at a bank of average size.")
    learning_rate: LearningRate | None = Field(None, description="The first round's; later rounds slow down.")

    l1: Penalty = Field(0.0, description="λ of the L1 penalty, on the mean loss. It gives exact zeros.")
    l2: Penalty = Field(0.0, description="λ of the L2 penalty, λ/2·‖w‖². With `l1`, an elastic net.")
    hidden: Hidden | None = Field(None, description="The widths of the MLP's hidden layers.")

    clip: float | None = Field(
        None, ge=1e-4, le=1e4, description="The largest norm of a unit's gradient, or of an institution's update."
    )
    adaptive_clip: bool = Field(False, description="Let an institution's clip track the 80th percentile of the norms.")
    top_k: float | None = Field(None, gt=0, le=0.5, description="The share of an update's values that a bank sends.")

    rebalance: Rebalancing | None = Field(None, description="How to make up for fraud being rare.")
    fraud_weight: FraudWeight | Literal["balanced"] | None = Field(
        None, description="With class weights, what a fraud weighs in clean rows; by default the root of `balanced`."
    )
    smote: SmoteOptions = SmoteOptions()

    @model_validator(mode="after")
    def _check_rebalancing(self) -> Self:
        if self.fraud_weight is not None and self.rebalance != "class-weights":
            raise ValueError(
                f"fraud_weight is {self.fraud_weight} but rebalance is {self.rebalance or 'unset'}; "
                "set rebalance to class-weights, which is never stacked on SMOTE"
            )
        if self.smote != SmoteOptions() and self.rebalance != "smote":
            raise ValueError(f"smote has options but rebalance is {self.rebalance or 'unset'}; set rebalance to smote")
        return self
