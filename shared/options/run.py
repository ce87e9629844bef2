"""The options of a run. The API, RUN.toml, the command line and Python all fill in this one model."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from shared.mechanism import PrivacyUnit
from shared.message import Message
from shared.options.evaluation import EvaluationOptions
from shared.options.registry import MODELS
from shared.options.review import ReviewOptions
from shared.options.training import TrainingOptions

MAX_BANKS = 500


class RunOptions(Message):
    model: str = Field("scorecard", description="What to train.", json_schema_extra={"enum": [*MODELS]})
    rounds: int | None = Field(None, ge=1, le=1000, description="Training rounds; by default the learner chooses.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds public choices, such as starting weights. Never the noise.")

    privacy: bool = Field(True, description="Off, banks neither clip nor add noise. Their policies must allow that.")
    epsilon: float = Field(1.0, ge=0.01, le=1000, description="The most that the run may cost any one unit.")
    delta: float = Field(1e-6, ge=1e-12, le=1e-3, description="Must be the δ of the banks' policies.")
    privacy_unit: PrivacyUnit = Field("row", description="What is protected. Must be the unit of the banks' policies.")
    banks_per_customer: int = Field(
        1, ge=1, le=MAX_BANKS, description="Keep `epsilon` for a customer of so many banks."
    )

    aggregator: str = Field("default", max_length=40, description="The rule that combines the banks' releases.")
    tolerance: int | None = Field(
        None, ge=0, le=MAX_BANKS, description="Dishonest banks to withstand; by default ⌊(responders − 1)/3⌋."
    )
    secure_aggregation: bool = Field(False, description="Mask the releases, so that only groups' sums are seen.")

    quorum: int | None = Field(
        None, ge=1, le=MAX_BANKS, description="Releases that a round needs; by default a majority of the banks asked."
    )
    round_seconds: float = Field(300, ge=0.1, le=86_400, description="How long a round waits for a slow bank.")
    offer_seconds: float | None = Field(
        None,
        ge=0.1,
        le=2_592_000,
        description="How long banks have to accept; by default round_seconds. Raise it when they approve runs by hand.",
    )

    training: TrainingOptions = TrainingOptions()
    evaluation: EvaluationOptions = EvaluationOptions()
    review: ReviewOptions = ReviewOptions()

    @property
    def protects_institution(self) -> bool:
        """Whether a bank's whole data set is one unit. With privacy off there are no units."""
        return self.privacy and self.privacy_unit == "institution"

    @field_validator("model")
    @classmethod
    def _check_model(cls, name: str) -> str:
        if name not in MODELS:
            raise ValueError(f"there is no model {name!r:.60}; choose from {', '.join(MODELS)}")
        return name

    @model_validator(mode="after")
    def _check_privacy(self) -> Self:
        if not self.privacy and self.epsilon != type(self).model_fields["epsilon"].default:
            raise ValueError(f"epsilon is {self.epsilon} but privacy is off; choose one of the two")
        return self
