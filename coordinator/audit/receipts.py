"""Check the log against the signed heads that banks kept. These catch even a coordinator that rewrites with its key."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, bindparam, select

from coordinator.audit.spans import log_length
from coordinator.audit.verdict import Fault, Verdict, event_fault
from coordinator.database.tables import audit_events
from shared.errors import SettingsError
from shared.protocol.exchange import Head
from shared.signing import Signed

_HASH = select(audit_events.c.hash).where(audit_events.c.sequence == bindparam("sequence"))


def check_receipts(connection: Connection, receipts: Sequence[Signed], verdict: Verdict) -> Iterator[Fault]:
    """Yields the first receipt that the log breaks. Each one vouches for all the events up to its own."""
    heads = sorted(((_head(receipt), receipt.key) for receipt in receipts), key=lambda pair: pair[0].sequence)
    last = log_length(connection)
    vouched = 0
    for head, key in heads:
        if key != verdict.key:
            detail = f"a receipt is signed by the key {key}, and this log by {verdict.key}: it is another log"
            yield event_fault("receipts", "rewritten", 1, detail)
            return
        if head.sequence > last:
            detail = f"the log ends at event {last}, and the coordinator signed receipts up to {heads[-1][0].sequence}"
            yield event_fault("receipts", "truncated", last + 1, f"it was cut off: {detail}")
            return
        if connection.scalar(_HASH, {"sequence": head.sequence}) != head.hash:
            detail = f"the coordinator signed a receipt for another history up to event {head.sequence}"
            yield event_fault(
                "receipts", "rewritten", vouched + 1, f"the log was rewritten here or soon after: {detail}"
            )
            return
        vouched = head.sequence
        verdict.checked.receipts += 1


def _head(receipt: Signed) -> Head:
    """A receipt that does not verify is no evidence against the coordinator, so it is bad input and not a fault."""
    try:
        if receipt.is_by(receipt.key):
            return Head.model_validate_json(receipt.body)
    except ValueError:
        pass
    raise SettingsError(f"the receipt {receipt.body!r:.120} is damaged; export the bank's receipts again")
