"""The calls that a bank's participant makes."""

import time

from fastapi import APIRouter, Request

from coordinator.api.context import Member, Store, Watch
from coordinator.api.waiting import briefly
from coordinator.runs.dispatch import assignment, greet, mark_seen
from coordinator.runs.intake import take_key_share, take_release
from shared.protocol.exchange import Assignment, Hello, Poll, Receipt, Welcome
from shared.signing import Signed

SEEN_EVERY_SECONDS = 15.0  # a durable write for every poll would double the cost of a round

router = APIRouter(prefix="/v1/bank", tags=["participants"])


@router.post("/hello")
def hello(hello: Hello, bank: Member, database: Store, request: Request) -> Welcome:
    """Compare protocol versions, and get the bank's latest release to check its ledger against."""
    request.app.state.seen[bank.name] = time.monotonic()
    return greet(database, bank.name, hello)


@router.post("/poll")
async def poll(poll: Poll, bank: Member, database: Store, changes: Watch, request: Request) -> Assignment:
    """Wait for the bank's next task, or for the end of one of its runs."""
    seen: dict[str, float] = request.app.state.seen
    if time.monotonic() - seen.get(bank.name, -SEEN_EVERY_SECONDS) >= SEEN_EVERY_SECONDS:
        seen[bank.name] = time.monotonic()
        await briefly(database, mark_seen, database, bank.name)
    return await changes.until(lambda: assignment(database, bank.name, poll), poll.wait)


@router.post("/key-shares", status_code=204)
async def send_key_share(share: Signed, bank: Member, database: Store) -> None:
    """Send the masking key for a masked task. The next poll brings the task again, with the whole roster's keys."""
    await briefly(database, take_key_share, database, bank, share)


@router.post("/releases")
async def send_release(release: Signed, bank: Member, database: Store) -> Receipt:
    """Answer a task. Sending the same release again changes nothing, and gets the same receipt."""
    return await briefly(database, take_release, database, bank, release)
