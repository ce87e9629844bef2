"""Long polls: hold a request until a transaction has changed what it asks about."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from fastapi.concurrency import run_in_threadpool

from coordinator.database.connection import Topic

T = TypeVar("T")


class Changes:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._is_closing = False

    def hear(self, topic: Topic) -> None:
        """May be called from any thread."""
        if topic == "tasks":
            self._loop.call_soon_threadsafe(self._wake)

    def close(self) -> None:
        """Answer every waiting request now, so that a shutdown does not have to outwait them."""
        self._is_closing = True
        self.hear("tasks")

    async def until(self, look: Callable[[], T], is_ready: Callable[[T], bool], seconds: float) -> T:
        deadline = self._loop.time() + seconds
        while True:
            changed = self._changed  # taken before looking, so that a change during the look is not missed
            found = await run_in_threadpool(look)
            if is_ready(found) or self._is_closing or self._loop.time() >= deadline:
                return found
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()

    def _wake(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
