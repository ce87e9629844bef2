"""The link over HTTP, with errors that tell the proxy, TLS, the network and a refusal apart."""

import ssl
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.request import getproxies, proxy_bypass

import httpx
from pydantic import BaseModel, ValidationError

from shared.errors import Refused, SettingsError, TooFrequent, TooLarge, Unreachable, explain
from shared.protocol.access import Credential
from shared.protocol.exchange import (
    MAX_MESSAGE_BYTES,
    MAX_WAIT_SECONDS,
    Assignment,
    Delivery,
    Hello,
    Poll,
    Receipt,
    Welcome,
)
from shared.signing import Signed

MAX_REPLY_BYTES = 4 * MAX_MESSAGE_BYTES
_REFUSALS = {kind.status: kind for kind in Refused.__subclasses__()}


class Connection:
    """An authenticated connection to a coordinator. HTTPS_PROXY and NO_PROXY are honoured."""

    def __init__(
        self, url: str, token: str, trust: ssl.SSLContext | None = None, timeout: float = 30.0, *, direct: bool = False
    ) -> None:
        self.url = url
        # Plain HTTP is for loopback: it needs no certificates, and must not hand its token to a proxy.
        is_plain = httpx.URL(url).scheme == "http"
        self._proxy = None if is_plain or direct else _proxy_for(url)
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept-Encoding": ""},
            timeout=httpx.Timeout(timeout, read=timeout + MAX_WAIT_SECONDS),
            verify=trust or (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else ssl.create_default_context()),
            proxy=self._proxy,
            trust_env=False,
        )

    @classmethod
    def to(cls, credential: Credential, proxy_authority: Path | None = None) -> Self:
        """`proxy_authority` is also trusted: that of a proxy which opens TLS connections to inspect them."""
        address = credential.address
        if address.url.startswith("http:"):
            return cls(address.url, credential.token)
        try:
            trust = ssl.create_default_context(cadata=address.authority)
            if proxy_authority:
                trust.load_verify_locations(proxy_authority)
        except OSError as error:
            origin = proxy_authority or "the credential"
            raise SettingsError(f"{origin} holds no certificate authority in PEM form ({error})") from None
        return cls(address.url, credential.token, trust)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, path: str, message: BaseModel | None = None) -> bytes:
        content = message.model_dump_json() if message is not None else None
        try:
            with self._client.stream(method, path, content=content) as response:
                body = bytearray()
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise Unreachable(f"{self.url} sent more than the limit of {MAX_REPLY_BYTES} bytes")
        except httpx.TransportError as error:
            raise Unreachable(self._diagnosis(error)) from error
        if response.is_success:
            return bytes(body)
        status, detail = response.status_code, _detail(bytes(body))
        text = f"{self.url} answered {status}: {detail or repr(body[:200].decode(errors='replace'))}"
        # A page with no `detail` is a proxy's or a load balancer's, and no verdict of the coordinator.
        if status >= 500 or status == TooFrequent.status or (detail is None and status != TooLarge.status):
            raise Unreachable(text)
        raise _REFUSALS.get(status, Refused)(text)

    def ask[Reply: BaseModel](self, method: str, path: str, message: BaseModel | None, reply: type[Reply]) -> Reply:
        try:
            return reply.model_validate_json(self.call(method, path, message))
        except ValidationError as error:
            raise Unreachable(f"{self.url} did not answer as a coordinator does: {explain(error)}") from None

    def _diagnosis(self, error: httpx.TransportError) -> str:
        proxy = self._proxy and f"the proxy {self._proxy.url.netloc.decode()}"  # without its password
        if isinstance(error, httpx.ProxyError):
            return f"{proxy} would not connect to {self.url} ({error}); check HTTPS_PROXY and NO_PROXY"
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"TLS with {self.url} failed: its certificate is not trusted ({cause.verify_message}); "
                "if a proxy inspects TLS, set `proxy_authority` to the proxy's certificate authority"
            )
        if type(cause) is ssl.SSLError:  # its subclasses mean that the connection broke
            return f"TLS with {self.url} failed ({cause}); check that this address serves HTTPS"
        fault = f"{type(error).__name__}: {error}"
        if proxy and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not cause:
            return f"{proxy} cannot be reached ({fault}); check HTTPS_PROXY and NO_PROXY"
        return f"{self.url} cannot be reached ({fault})"


class HttpLink(Connection):
    def hello(self, hello: Hello) -> Welcome:
        return self.ask("POST", "/v1/bank/hello", hello, Welcome)

    def poll(self, poll: Poll) -> Assignment:
        return self.ask("POST", "/v1/bank/poll", poll, Assignment)

    def send_key_share(self, share: Signed) -> None:
        self.call("POST", "/v1/bank/key-shares", share)

    def send_release(self, release: Signed, then: Poll | None = None) -> Receipt:
        return self.ask("POST", "/v1/bank/releases", Delivery(**dict(release), then=then), Receipt)

    def model_file(self, run: str) -> str:
        return self.call("GET", f"/v1/runs/{run}/model").decode(errors="replace")


def _proxy_for(url: str) -> httpx.Proxy | None:
    proxies = getproxies()
    setting = proxies.get("https") or proxies.get("all")
    if not setting or proxy_bypass(httpx.URL(url).netloc.decode()):
        return None
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(setting if "://" in setting else f"http://{setting}")
        if proxy.url.scheme in ("http", "https"):
            return proxy
    raise SettingsError("HTTPS_PROXY does not name an HTTP proxy; write it as http://[USER:PASSWORD@]HOST:PORT")


class _Problem(BaseModel):
    detail: str


def _detail(body: bytes) -> str | None:
    try:
        return _Problem.model_validate_json(body).detail
    except ValidationError:
        return None
