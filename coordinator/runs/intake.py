"""Take in a bank's release or key share. A repeat changes nothing, and every refusal is logged with its reason."""

from typing import Any

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from pydantic import ValidationError
from sqlalchemy import and_, bindparam, select

from coordinator.access.roles import Principal
from coordinator.audit.log import head_text, record
from coordinator.database.connection import Database, Transaction
from coordinator.database.tables import AnyRow, audit_events, contributions, rounds, run_banks, runs
from coordinator.runs.checks import fault_in
from coordinator.runs.dispatch import roster_shares
from coordinator.runs.rounds import close_if_complete, drop_bank, move, set_banks, set_contributions
from coordinator.runs.stored import IN_ROUND, parse_release, parse_task, parse_terms
from shared.accounting import Cost
from shared.errors import Forbidden, Invalid, explain
from shared.protocol.exchange import KeyShare, Receipt
from shared.protocol.task import Offer, Release, TaskHeader
from shared.signing import Signed, digest

MAX_KEY_SHARE_LENGTH = 2000

_SLOT = (
    select(
        *contributions.c["run", "round", "bank", "state", "reason", "signature", "event", "key_share"],
        *rounds.c["task", "task_hash", "quorum"],
        runs.c.terms,
        run_banks.c.absent,
    )
    .join(rounds, and_(rounds.c.run == contributions.c.run, rounds.c.number == contributions.c.round))
    .join(runs, runs.c.id == contributions.c.run)
    .join(run_banks, and_(run_banks.c.run == contributions.c.run, run_banks.c.bank == contributions.c.bank))
    .where(IN_ROUND, contributions.c.bank == bindparam("of_bank"))
)


def take_release(database: Database, bank: Principal, signed: Signed) -> Receipt:
    header, release, malformed = _open_envelope(database, bank, signed)

    def take(transaction: Transaction) -> Receipt:
        slot = _slot(transaction, bank, header.run, header.round)
        if slot and slot.signature == signed.signature:
            earlier = transaction.connection.execute(select(audit_events).filter_by(sequence=slot.event))
            return _receipt(transaction, dict(earlier.mappings().one()), slot.reason)
        if slot is None or slot.signature:
            why = "this bank already answered that round" if slot else "this bank was not asked in that round"
            place: dict[str, Any] = {"run": header.run, "round": header.round, "bank": bank.name}
            event = record(transaction, "release.stray", bank.name, **place, reason=why, body_hash=digest(signed.body))
            return _receipt(transaction, event, why)
        return _fill(transaction, slot, signed, release, malformed)

    return database.write_with_others(take)


def take_key_share(database: Database, bank: Principal, signed: Signed) -> None:
    """Store a masking key for the roster to fetch. The peers check it themselves, since they cannot trust this."""
    _check_signature(database, bank, signed)
    if len(signed.body) > MAX_KEY_SHARE_LENGTH:
        raise Invalid(f"the key share has {len(signed.body)} characters, and the limit is {MAX_KEY_SHARE_LENGTH}")
    try:
        share = KeyShare.model_validate_json(signed.body)
    except ValidationError as error:
        raise Invalid(f"the key share is malformed: {explain(error)}") from None
    with database.write() as transaction:
        slot = _slot(transaction, bank, share.run, share.round)
        if slot is None or slot.state != "expected" or slot.key_share or not parse_task(slot.task).rosters:
            return  # late, or a repeat
        accepted_with = select(contributions.c.key).filter_by(run=slot.run, round=0, bank=bank.name)
        is_same_key = transaction.connection.scalar(accepted_with) == signed.key
        if fault := _fault_in_share(share, slot) if is_same_key else "it changed its signing key during the run":
            # Passed on, it would make the honest peers decline, and they would get the blame.
            refuse_slot(transaction, slot, fault)
            return
        set_contributions(transaction, slot.run, slot.round, {bank.name: {"key_share": signed.model_dump_json()}})
        if all(roster_shares(transaction.connection, bank.name, slot.run, slot.round, slot.task)):
            # Only now can the roster start work, so the slowest key must not use up the others' time.
            deadline = transaction.now + parse_terms(slot.terms).options.round_seconds
            move(transaction, slot.run, slot.round, "open", "open", keys_out=True, deadline=deadline)
            transaction.announce("tasks")


def refuse_slot(transaction: Transaction, slot: AnyRow, reason: str) -> None:
    """Stop expecting a release from a bank."""
    set_contributions(transaction, slot.run, slot.round, {slot.bank: {"state": "refused", "reason": reason}})
    record(transaction, "release.barred", run=slot.run, round=slot.round, bank=slot.bank, reason=reason)
    close_if_complete(transaction, slot.run, slot.round, slot.task, slot.quorum)


def stop_expecting(transaction: Transaction, bank: str, reason: str) -> None:
    """No open round goes on waiting for a bank that was suspended or has left."""
    expected = select(*contributions.c["run", "round"]).filter_by(bank=bank, state="expected")
    for run, number in transaction.connection.execute(expected).all():
        slot = transaction.connection.execute(_SLOT, {"of_run": run, "of_round": number, "of_bank": bank}).one()
        refuse_slot(transaction, slot, reason)


def _slot(transaction: Transaction, bank: Principal, run: str, number: int) -> AnyRow | None:
    return transaction.connection.execute(_SLOT, {"of_run": run, "of_round": number, "of_bank": bank.name}).first()


def _fault_in_share(share: KeyShare, slot: AnyRow) -> str | None:
    if (share.bank, share.task_hash, share.terms_hash) != (slot.bank, slot.task_hash, digest(slot.terms)):
        return "its masking key is for another bank, task or terms"
    try:
        X25519PrivateKey.generate().exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(share.masking_key)))
    except ValueError:
        return "its masking key is not a usable X25519 key"
    return None


def _check_signature(database: Database, bank: Principal, signed: Signed) -> None:
    if not signed.is_by(bank.public_key):
        raise Forbidden(_log_stray(database, bank, signed, f"it is not signed by the key on record for {bank.name!r}"))


def _open_envelope(
    database: Database, bank: Principal, signed: Signed
) -> tuple[TaskHeader | Release, Release | None, str]:
    """A release that does not parse still ends its bank's turn, provided that it names its round."""
    _check_signature(database, bank, signed)
    try:
        release = parse_release(signed.body)
    except ValidationError as error:
        malformed = f"it is malformed: {explain(error)}".replace("\0", "")
    else:
        return release, release, ""
    try:
        return TaskHeader.model_validate_json(signed.body), None, malformed
    except ValidationError:
        raise Invalid(_log_stray(database, bank, signed, malformed)) from None


def _log_stray(database: Database, bank: Principal, signed: Signed, reason: str) -> str:
    with database.write() as transaction:
        record(transaction, "release.stray", bank.name, bank=bank.name, reason=reason, body_hash=digest(signed.body))
    return f"the message was refused: {reason}"


def _fill(transaction: Transaction, slot: AnyRow, signed: Signed, release: Release | None, malformed: str) -> Receipt:
    task, terms = parse_task(slot.task), parse_terms(slot.terms)
    fault = fault_in(release, task, slot.task_hash, slot.bank) if release else malformed
    declined = release.declined if release and not fault else None
    if slot.state != "expected":
        fault = slot.reason if slot.state == "refused" else f"it is stale: round {slot.round} had already closed"
    state, reason = ("refused", fault) if fault else ("declined", declined) if declined else ("accepted", None)
    # The task sets the price, whatever the release claims; and a bank has paid for a release that is refused, too.
    cost = Cost() if isinstance(task.work, Offer) or (release and release.declined) else task.work.cost(terms)
    price: dict[str, Any] = {
        "training_mu2": cost.training,
        "holdout_mu2": cost.holdout,
        "sharers": min(release.sharers, max(map(len, task.rosters), default=1)) if release else 1,
    }
    place: dict[str, Any] = {"run": slot.run, "round": slot.round, "bank": slot.bank}
    event = record(
        transaction, f"release.{state}", slot.bank, **place, reason=reason, body_hash=digest(signed.body), **price
    )
    arrival = {"received_at": transaction.now, "event": event["sequence"], "sequence": release and release.sequence}
    filled = {"state": state, "reason": reason, **price, **arrival, **signed.model_dump()}
    if slot.state in ("missed", "waived"):
        filled["state"] = "refused" if slot.state == "missed" else "waived"  # a waived bank stays blameless
    set_contributions(transaction, slot.run, slot.round, {slot.bank: filled})
    # Only a release, even a late one, shows that a bank is worth waiting for. Polling would cost a staller nothing.
    if slot.absent:
        set_banks(transaction, slot.run, [slot.bank], absent=False)
    if slot.state == "expected":
        if declined:
            drop_bank(transaction, slot.run, slot.bank, declined, slot.bank)
        elif state == "accepted" and isinstance(task.work, Offer):
            set_banks(transaction, slot.run, [slot.bank], state="joined")
        close_if_complete(transaction, slot.run, slot.round, slot.task, slot.quorum)
    return _receipt(transaction, event, reason)


def _receipt(transaction: Transaction, event: dict[str, Any], reason: str | None) -> Receipt:
    text = head_text(event["sequence"], event["hash"])
    head = Signed(body=text, key=transaction.signer.public_key, signature=event["signature"])
    return Receipt(accepted=reason is None, reason=reason, head=head)
