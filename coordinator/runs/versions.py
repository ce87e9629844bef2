"""Store, fetch and publish model versions."""

from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, func, insert, select, update

from coordinator.audit.log import COORDINATOR, record
from coordinator.database.connection import Transaction
from coordinator.database.tables import AnyRow, versions
from coordinator.learners.learner import Candidate
from coordinator.review.rules import Hit
from coordinator.runs.rounds import set_run
from coordinator.runs.stored import load_run, spending, worst_guarantee
from shared.errors import Conflict, NotFound
from shared.models.file import ModelFile
from shared.protocol.terms import Terms
from shared.signing import digest

HITS = TypeAdapter(list[Hit], config={"defer_build": True})

_LAST_NUMBER = select(func.max(versions.c.number)).where(versions.c.run == bindparam("run"))
_LAST_ACCEPTED = (
    select(versions)
    .where(versions.c.run == bindparam("run"), versions.c.state == "accepted")
    .order_by(versions.c.number.desc())
    .limit(1)
)
_INSERT = insert(versions)


def model_file(connection: Connection, terms: Terms, number: int, candidate: Candidate) -> ModelFile:
    evaluation = candidate.evaluation
    return ModelFile(
        run=terms.run,
        version=number,
        privacy=worst_guarantee(terms, spending(connection, terms.run)),
        threshold=evaluation.threshold if evaluation else None,
        evaluation=evaluation.seen_by(None) if evaluation else None,
        agreed_schema=terms.agreed_schema,
        model=candidate.model,
    )


def add_version(
    transaction: Transaction, terms: Terms, round_number: int, candidate: Candidate, hits: Sequence[Hit]
) -> None:
    connection = transaction.connection
    number = (connection.scalar(_LAST_NUMBER, {"run": terms.run}) or 0) + 1
    file = model_file(connection, terms, number, candidate)
    text = file.text(transaction.signer)
    place: dict[str, Any] = {"run": terms.run, "round": round_number}
    facts: dict[str, Any] = {"file_hash": digest(text), "epsilon": file.privacy.epsilon if file.privacy else None}
    review = {"state": "held", "hits": HITS.dump_json(list(hits)).decode()} if hits else {"state": "accepted"}
    connection.execute(
        _INSERT, place | facts | review | {"number": number, "created_at": transaction.now, "file": text}
    )
    record(transaction, "version.created", **place, version=number, **facts)
    if hits:
        record(transaction, "version.held", **place, version=number, hits=[hit.model_dump() for hit in hits])


def load_version(connection: Connection, run: str, number: int) -> AnyRow:
    if row := connection.execute(select(versions).filter_by(run=run, number=number)).first():
        return row
    raise NotFound(f"run {run} has no version {number}; GET /v1/audit/versions lists them")


def last_accepted(connection: Connection, run: str) -> AnyRow | None:
    return connection.execute(_LAST_ACCEPTED, {"run": run}).first()


def current_version(connection: Connection) -> AnyRow | None:
    """The consortium's model: whichever version was published last."""
    published = select(versions).where(versions.c.published_at.is_not(None))
    return connection.execute(published.order_by(versions.c.published_at.desc()).limit(1)).first()


def publish(
    transaction: Transaction, run: str, number: int, actor: str = COORDINATOR, reason: str | None = None
) -> None:
    """Make a version its run's result and the consortium's model. Publishing an earlier one is a rollback."""
    connection = transaction.connection
    version = load_version(connection, run, number)
    if version.state != "accepted":
        raise Conflict(f"version {number} of run {run} is {version.state}; only an accepted one can be published")
    if load_run(connection, run).state == "held":
        raise Conflict(f"run {run} is held for review, and nothing of it is published until a reviewer decides")
    current = current_version(connection)
    # Strictly later than the last, even if the clock was set back.
    moment = max(transaction.now, current.published_at + 0.001) if current else transaction.now
    connection.execute(update(versions).filter_by(id=version.id).values(published_at=moment))
    set_run(transaction, run, published_version=number)
    record(transaction, "version.published", actor, run=run, version=number, reason=reason)
    transaction.announce("tasks")
