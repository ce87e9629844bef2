"""A container's health check. It runs every few seconds, so it loads little."""

import ssl
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from shared.errors import Unreachable

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def local_host(listen_host: str) -> str:
    return _WILDCARDS.get(listen_host, listen_host)


def probe(listen_host: str, port: int, *, tls: bool, wait: float = 0) -> None:
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline:
        with suppress(Unreachable):
            return _ask(listen_host, port, tls)
        time.sleep(0.2)
    return _ask(listen_host, port, tls)


def _ask(listen_host: str, port: int, tls: bool) -> None:
    """Nothing secret is sent, and the certificate is for another name, so it is not checked."""
    host = local_host(listen_host)
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    connection = HTTPSConnection(host, port, timeout=5, context=unchecked) if tls else HTTPConnection(host, port, 5)
    try:
        with closing(connection):
            connection.request("GET", "/readyz")
            status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        raise Unreachable(f"nothing answers on {host}, port {port} ({error}); start the service") from None
    if status != 200:
        raise Unreachable(f"the service on port {port} runs, and is not ready ({status}); its log says why")
