"""The coordinator's settings: `coordinator.toml`, or the environment."""

from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, model_validator

from coordinator.api.limits import Limits
from shared.message import Message
from shared.network import CoordinatorUrl, is_loopback


class CoordinatorSettings(Message):
    url: CoordinatorUrl = Field(description="Where banks and staff reach the coordinator. Invitations carry it.")
    host: str | None = Field(None, description="To listen on; by default all addresses, or loopback for such a url.")
    port: int | None = Field(None, ge=1, le=65535, description="To listen on; by default the url's.")
    tls: bool | None = Field(None, description="By default as the url says. Off behind a TLS proxy on this host.")
    certificate: Path | None = Field(None, description="The operator's own chain, as PEM.")
    private_key: Path | None = Field(None, description="Of that certificate, if it is in a file of its own.")
    authority: Path | None = Field(None, description="Its issuer, for invitations to pin; none for a public one.")
    database: SecretStr = Field(SecretStr("coordinator.db"), description="A SQLite file or a PostgreSQL URL.")
    database_password_file: Path | None = None
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if not self.serves_tls and not is_loopback(self.listen_host):
            raise ValueError(f"plain HTTP is for loopback only, and the host is {self.listen_host}; turn TLS on")
        if self.private_key and not self.certificate:
            raise ValueError("there is a private_key but no certificate; give both")
        if self.authority and self.has_own_authority:
            raise ValueError("there is an authority but no certificate; give both, or neither")
        return self

    @property
    def public_host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def serves_tls(self) -> bool:
        return urlsplit(self.url).scheme == "https" if self.tls is None else self.tls

    @property
    def has_own_authority(self) -> bool:
        return self.serves_tls and self.certificate is None

    @property
    def listen_host(self) -> str:
        return self.host or (self.public_host if is_loopback(self.public_host) else "0.0.0.0")

    @property
    def listen_port(self) -> int:
        parts = urlsplit(self.url)
        return self.port or parts.port or (443 if parts.scheme == "https" else 80)
