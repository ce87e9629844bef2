"""The link over HTTP, with errors that tell the proxy, TLS, the network and a refusal apart."""

import ssl
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from shared.errors import Refused, TooFrequent, Unreachable, explain
from shared.protocol.exchange import MAX_MESSAGE_BYTES, MAX_WAIT_SECONDS, Assignment, Hello, Poll, Receipt, Welcome
from shared.signing import Signed

Reply = TypeVar("Reply", bound=BaseModel)

MAX_REPLY_BYTES = 4 * MAX_MESSAGE_BYTES
_REFUSALS = {kind.status: kind for kind in Refused.__subclasses__()}


class Connection:
    """An authenticated connection to a coordinator. HTTPS_PROXY and NO_PROXY are honoured."""

    def __init__(self, url: str, token: str, trust: ssl.SSLContext | None = None, timeout: float = 30.0) -> None:
        self.url = url
        is_plain = httpx.URL(url).scheme == "http"
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept-Encoding": ""},
            timeout=httpx.Timeout(timeout, read=timeout + MAX_WAIT_SECONDS),
            # Plain HTTP is for loopback: it needs no certificates, and must not hand its token to a proxy.
            verify=trust or (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True),
            trust_env=not is_plain,
        )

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
        detail = f"{self.url} answered {response.status_code}: {_detail(bytes(body))}"
        if response.is_server_error or response.status_code == TooFrequent.status:
            raise Unreachable(detail)
        raise _REFUSALS.get(response.status_code, Refused)(detail)

    def ask(self, method: str, path: str, message: BaseModel | None, reply: type[Reply]) -> Reply:
        try:
            return reply.model_validate_json(self.call(method, path, message))
        except ValidationError as error:
            raise Unreachable(f"{self.url} did not answer as a coordinator does: {explain(error)}") from None

    def _diagnosis(self, error: httpx.TransportError) -> str:
        if isinstance(error, httpx.ProxyError):
            return f"the proxy would not connect to {self.url} ({error}); check HTTPS_PROXY and NO_PROXY"
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if cause:
            return f"TLS with {self.url} failed ({cause}); check the certificate authority that is trusted"
        return f"{self.url} cannot be reached ({type(error).__name__}: {error})"


class HttpLink(Connection):
    def hello(self, hello: Hello) -> Welcome:
        return self.ask("POST", "/v1/bank/hello", hello, Welcome)

    def poll(self, poll: Poll) -> Assignment:
        return self.ask("POST", "/v1/bank/poll", poll, Assignment)

    def send_key_share(self, share: Signed) -> None:
        self.call("POST", "/v1/bank/key-shares", share)

    def send_release(self, release: Signed) -> Receipt:
        return self.ask("POST", "/v1/bank/releases", release, Receipt)

    def model_file(self, run: str) -> str:
        return self.call("GET", f"/v1/runs/{run}/model").decode(errors="replace")


class _Problem(BaseModel):
    detail: str


def _detail(body: bytes) -> str:
    try:
        return _Problem.model_validate_json(body).detail
    except ValidationError:
        return repr(body[:200].decode(errors="replace"))  # a proxy's own page
