"""The calls that a bank's participant makes."""

import time
from functools import partial

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from coordinator.api.context import Member, Store
from coordinator.api.waiting import Changes
from coordinator.runs.dispatch import assignment, greet, mark_seen
from coordinator.runs.intake import take_key_share, take_release
from shared.protocol.exchange import Assignment, Delivery, Hello, Poll, Receipt, Welcome
from shared.signing import Signed

SEEN_EVERY_SECONDS = 15.0  # a durable write for every poll would double the cost of a round

router = APIRouter(prefix="/v1/bank", tags=["participants"])


@router.post("/hello")
def hello(hello: Hello, bank: Member, database: Store, request: Request) -> Welcome:
    """Compare protocol versions, and get the bank's latest release to check its ledger against."""
    request.app.state.seen[bank.name] = time.monotonic()
    return greet(database, bank.name, hello)


# These calls make up a round, so they take the database from the request: each dependency costs as much as a query.


@router.post("/releases")
async def send_release(delivery: Delivery, bank: Member, request: Request) -> Receipt:
    """Answer a task. Sending the same release again changes nothing, and gets the same receipt."""
    database = request.app.state.database
    release = Signed(body=delivery.body, key=delivery.key, signature=delivery.signature)
    receipt = await run_in_threadpool(take_release, database, bank, release)
    if delivery.then is None:
        return receipt
    return receipt.model_copy(update={"next": await poll(delivery.then, bank, request)})


@router.post("/poll")
async def poll(poll: Poll, bank: Member, request: Request) -> Assignment:
    """Wait for the bank's next task, or for the end of one of its runs."""
    state = request.app.state
    changes: Changes = state.changes
    if time.monotonic() - state.seen.get(bank.name, -SEEN_EVERY_SECONDS) >= SEEN_EVERY_SECONDS:
        state.seen[bank.name] = time.monotonic()
        await run_in_threadpool(state.database.write_with_others, partial(mark_seen, bank=bank.name))
    return await changes.until(partial(assignment, state.database, bank.name, poll), poll.wait)


@router.post("/key-shares", status_code=204)
async def send_key_share(share: Signed, bank: Member, request: Request) -> None:
    """Send the masking key for a masked task. The next poll brings the task again, with the whole roster's keys."""
    database = request.app.state.database
    await run_in_threadpool(take_key_share, database, bank, share)
