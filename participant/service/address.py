"""Where the local API listens. A health check reads this without loading the rest of the settings."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from shared.message import Message
from shared.network import is_loopback


class LocalApi(Message):
    host: str = "127.0.0.1"
    port: int = Field(8471, ge=1, le=65535)
    certificate: Path | None = Field(None, description="PEM. Needed for any host but loopback.")
    private_key: Path | None = None

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.certificate is None and not is_loopback(self.host):
            raise ValueError(f"plain HTTP is for loopback only, and the host is {self.host}; give a certificate")
        return self


class Listening(Message, extra="ignore"):
    api: LocalApi = LocalApi()
