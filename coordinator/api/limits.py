"""How large, how deep and how frequent requests may be."""

import time

import numpy as np
from pydantic import Field

from shared.errors import Invalid, TooFrequent
from shared.message import Message
from shared.protocol.exchange import MAX_MESSAGE_BYTES

MAX_DEPTH = 32
STRANGER_BODY_BYTES = 64 * 2**10  # enough to join, and for the dashboard's forms
BURST_SECONDS = 10
MAX_TRACKED_CALLERS = 10_000

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class Limits(Message):
    body_bytes: int = Field(MAX_MESSAGE_BYTES, ge=2**10, le=MAX_MESSAGE_BYTES)
    calls_per_second: float = Field(500, gt=0, description="For each credential, at each replica.")
    stranger_calls_per_second: float = Field(20, gt=0, description="For each address, without a valid token.")


class Pace:
    """A token bucket for each caller."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._burst = per_second, max(per_second * BURST_SECONDS, 1)
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, caller: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.pop(caller, (self._burst, now))
        left = min(left + (now - then) * self._per_second, self._burst)
        self._buckets[caller] = left - (left >= 1), now
        if len(self._buckets) > MAX_TRACKED_CALLERS:
            del self._buckets[next(iter(self._buckets))]  # the one that has been quiet longest
        if left < 1:
            raise TooFrequent(f"{caller} is past the limit of {self._per_second:g} calls a second; slow down")


def check_depth(body: bytes) -> None:
    """Count brackets outside strings, before any parser recurses into them."""
    if body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return
    outside_strings = b"".join(body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    steps = np.frombuffer(outside_strings.translate(_STEPS, _NOT_BRACKETS), np.int8)
    if (depth := steps.cumsum(dtype=np.int32).max(initial=0)) > MAX_DEPTH:
        raise Invalid(f"the body is nested {depth} deep, and the limit is {MAX_DEPTH}")
