"""How models are judged on the holdout, and how the deployment threshold is chosen."""

from pydantic import Field

from shared.message import Message


class EvaluationOptions(Message):
    precision: float = Field(0.8, gt=0, le=1, description="The threshold gives the highest recall at this precision.")
    alert_rate: float | None = Field(
        None, gt=0, lt=1, description="Choose the threshold by capacity instead: the share of rows that may alert."
    )
    every: int = Field(5, ge=1, le=1000, description="Rounds of FedAvg between evaluations, with early stopping.")
    patience: int = Field(10, ge=1, le=1000, description="Stop after so many rounds without a gain in AP.")
    early_stopping: bool | None = Field(
        None, description="Evaluate during FedAvg, stop early and roll back; by default, where the noise allows it."
    )
