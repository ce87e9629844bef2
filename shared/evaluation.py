"""How well a model does on the banks' holdout units, worked out from released score histograms alone."""

from typing import Annotated

from pydantic import Field

from shared.message import Message

CONFIDENCE = 0.95

Probability = Annotated[float, Field(ge=0, le=1)]


class Metric(Message):
    """A value with its 95% interval, which allows for the privacy noise and for the holdout's size; or no value."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    noise: float = Field(0.0, ge=0, description="The standard deviation that the privacy noise alone gives it")
    undefined: str | None = Field(None, description="Why there is no value")

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.undefined})"
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Confusion(Message):
    true_positives: Metric
    false_positives: Metric
    false_negatives: Metric
    true_negatives: Metric


class CurvePoint(Message):
    threshold: Probability
    precision: Probability
    recall: Probability


class Metrics(Message):
    """`precision`, `recall`, `alert_rate` and `confusion` are taken at the evaluation's `measured_at`."""

    frauds: Metric
    average_precision: Metric
    roc_auc: Metric
    ks: Metric
    top_precision: Metric = Field(description="Precision among the top 1% of scores")
    precision: Metric
    recall: Metric
    alert_rate: Metric
    confusion: Confusion
    curve: tuple[CurvePoint, ...] = Field((), description="Precision against recall, from the highest score down")


class Evaluation(Message):
    overall: Metrics = Field(description="All holdouts pooled, through the run's aggregation rule")
    threshold: Probability | None = Field(description="Alert on scores of at least this")
    no_threshold: str | None = Field(None, description="Why there is no threshold")
    measured_at: Probability = Field(description="The threshold, or where there is none, the one that stands in")
    caveat: str | None = Field(None, description="What whoever reads these figures must know")
    banks: dict[str, Metrics] = Field({}, description="By bank or masked group, each on its own word")
    size_weighted: dict[str, Metric] = Field({}, description="The banks' own metrics, averaged by released size")
    worst_bank: str | None = Field(None, description="The bank with the lowest recall, of those that have one")
    worst_recall: Metric | None = None

    def seen_by(self, bank: str | None) -> Evaluation:
        """What one member may see: the pooled figures and its own. For None, the pooled figures alone."""
        own = {name: metrics for name, metrics in self.banks.items() if name == bank}
        return self.model_copy(update={"banks": own, "size_weighted": {}, "worst_bank": None, "worst_recall": None})
