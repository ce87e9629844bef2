"""The bank's own report, as data. Every figure is exact, and is measured on the run's holdout units."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from shared.message import Message

Detector = Literal["alone", "consortium", "edition", "incumbent"]


class Interval(Message):
    value: float
    low: float
    high: float


class Performance(Message):
    average_precision: Interval | None = Field(description="With a 90% interval, from resampling units")
    roc_auc: float | None
    alerts: float = Field(description="These rows' part of the bank's alert capacity")
    frauds_caught: float = Field(description="By those alerts. Tied rows share an alert, so it may be a fraction")
    value_caught: float | None


class Comparison(Message):
    name: str
    rows: int
    frauds: int
    fraud_value: float | None
    undefined: str | None = Field(description="Why these rows have no average precision or AUC, if they have none")
    detectors: dict[Detector, Performance]
    gain: Interval | None = Field(description="The edition's average precision less that of the bank alone")


class Threshold(Message):
    score: float = Field(description="Scores at or above it are alerts")
    rule: str
    alert_rate: float
    precision: float
    recall: float | None


class Period(Message):
    start: datetime
    end: datetime
    rows: int
    frauds: int
    alert_rate: dict[Detector, float] = Field(description="With the threshold that fills the capacity overall")
    stability: dict[Detector, float] = Field(description="Population stability index against the first period")


class Report(Message):
    format: Literal[1] = 1
    notice: str
    bank: str
    run: str
    version: int
    local_trees: int = Field(description="0 if the bank has too few frauds, or too few clean rows, to learn from")
    alert_rate: float = Field(description="The capacity at which catches are counted")
    threshold: Threshold | None = Field(description="The edition's; null if the holdout cannot give one")
    holdout: Comparison
    curves: dict[Detector, list[tuple[float, float]]] = Field(description="Recall and precision")
    segments: list[Comparison]
    latest: Comparison | None
    drift: list[Period]
