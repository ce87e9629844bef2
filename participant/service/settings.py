"""A participant's settings: `participant.toml`, or the environment."""

from pathlib import Path

from pydantic import Field, field_validator

from participant.edition.options import ReportOptions
from participant.privacy.policy import Policy
from participant.service.address import LocalApi
from participant.tables.source import Source
from shared.message import Message


class ParticipantSettings(Message):
    data: Source = Field(description="A file, or a section that says where the table is and how to read it.")
    agreed_schema: Path = Field(Path("schema.json"), description="The bank's own copy.")
    policy: Policy
    invitation: Path | None = Field(None, description="A file with a code, to join with at the first start.")
    proxy_authority: Path | None = Field(None, description="The certificate authority of a proxy that inspects TLS.")
    stream: bool = Field(False, description="Keep the records on disk, as is done anyway for a large file.")
    shelf: Path = Field(Path("shelf"), description="Where streamed records are kept.")
    dask_scheduler: str | None = Field(None, description="The bank's own cluster, to compute the sums.")
    edition: bool = Field(True, description="Build the bank's own edition of each finished run's model.")
    report: ReportOptions = ReportOptions()
    api: LocalApi = LocalApi()

    @field_validator("data", mode="before")
    @classmethod
    def _accept_path(cls, data: object) -> object:
        return {"path": data} if isinstance(data, str | Path) else data
