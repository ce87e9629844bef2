"""What a bank wants its own report to show. These settings never leave it."""

from pydantic import Field

from participant.tables.source import TimeUnit
from shared.message import Message


class ReportOptions(Message):
    incumbent: str | None = Field(None, description="A column with today's detector's scores; higher is riskier.")
    value: str | None = Field(None, description="A column with the money at stake in each row.")
    segment: str | None = Field(None, description="A column to break the results down by.")
    time: str | None = Field(None, description="A column of times, for the latest period and for score drift.")
    time_unit: TimeUnit | None = Field(None, description="What the time column counts, if it holds numbers.")
    alert_rate: float | None = Field(
        None, gt=0, lt=1, description="The share of rows that the bank can review. It also sets the threshold."
    )
