"""Long polls: hold a request until a transaction has changed what it asks about."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from fastapi.concurrency import run_in_threadpool

from coordinator.database.connection import Database, Topic


async def briefly[T](database: Database, work: Callable[..., T], *arguments: object) -> T:
    """Run a few small reads. SQLite never makes them wait, and answers sooner than a thread could take them."""
    return work(*arguments) if database.dialect == "sqlite" else await run_in_threadpool(work, *arguments)


class Changes:
    def __init__(self, database: Database) -> None:
        self._database = database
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

    async def until[T](self, look: Callable[[], T], seconds: float) -> T:
        """What `look` finds, as soon as that is something, or else when the time is up."""
        deadline = self._loop.time() + seconds
        while True:
            changed = self._changed  # taken before looking, so that a change during the look is not missed
            found = await briefly(self._database, look)
            if found or self._is_closing or self._loop.time() >= deadline:
                return found
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()

    def _wake(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
