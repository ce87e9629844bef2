"""The one rule about addresses: plain HTTP is for loopback only."""

from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def url_of(host: str, port: int, *, tls: bool) -> str:
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write the coordinator's address as https://HOST or https://HOST:PORT")
    if parts.username or parts.query or parts.fragment:
        raise ValueError("the coordinator's address must hold no user, password, query or fragment")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError(f"plain HTTP is for loopback only, and {parts.hostname} is not loopback; use https://")
    return url.rstrip("/")


CoordinatorUrl = Annotated[str, Field(max_length=500, pattern=r"^[!-~]+$"), AfterValidator(check_url)]
