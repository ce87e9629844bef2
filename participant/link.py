"""The bank's line to the coordinator. The bank dials out, and opens no port to the outside."""

from typing import Protocol

from shared.protocol.exchange import Assignment, Hello, Poll, Receipt, Welcome
from shared.signing import Signed


class Link(Protocol):
    """Each call may raise `Unreachable`, after which it is safe to repeat, or `Refused`."""

    def hello(self, hello: Hello) -> Welcome: ...

    def poll(self, poll: Poll) -> Assignment: ...

    def send_key_share(self, share: Signed) -> None: ...

    def send_release(self, release: Signed, then: Poll | None = None) -> Receipt: ...

    def model_file(self, run: str) -> str:
        """The text of the run's published version."""
        ...
