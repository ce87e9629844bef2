"""Every table. Times are seconds since 1970 on the database's clock; messages are their exact JSON text."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Row,
    Select,
    Table,
    Text,
    UniqueConstraint,
)

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only in a column typed INTEGER, which is 64 bits wide there.
Serial = BigInteger().with_variant(Integer, "sqlite")

principals = Table(
    "principals",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("token_hash", Text, unique=True),
    Column("public_key", Text),
    Column("created_at", Double, nullable=False),
    Column("last_seen", Double),
)

invitations = Table(
    "invitations",
    metadata,
    Column("name", Text, primary_key=True),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("expires_at", Double, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text),
    Column("state", Text, nullable=False, index=True),
    Column("reason", Text),
    Column("round", Integer, nullable=False),
    Column("revision", Integer, nullable=False),  # goes up when a reviewer changes which releases count
    Column("published_version", Integer),
    Column("created_by", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("terms", Text, nullable=False),
)

run_banks = Table(
    "run_banks",
    metadata,
    Column("run", ForeignKey("runs.id"), primary_key=True),
    Column("bank", ForeignKey("principals.name"), primary_key=True),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("absent", Boolean, nullable=False),  # missed a round and has not been back, so none waits for it
    Column("flagged", Boolean, nullable=False),
)

rounds = Table(
    "rounds",
    metadata,
    Column("run", ForeignKey("runs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("stage", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("quorum", Integer, nullable=False),
    Column("opened_at", Double, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("keys_out", Boolean, nullable=False),  # a roster had all its keys, so its banks may have paid
    Column("approved", Boolean, nullable=False),
    Column("tolerance", Integer),
    Column("evaluation", Text),
    Column("task_hash", Text, nullable=False),
    Column("task", Text, nullable=False),
)

contributions = Table(
    "contributions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run", ForeignKey("runs.id"), nullable=False),
    Column("round", Integer, nullable=False),
    Column("bank", ForeignKey("principals.name"), nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("received_at", Double),
    Column("event", BigInteger),  # the audit event that recorded the release
    Column("sequence", Integer),  # the release's place in the bank's ledger
    Column("training_mu2", Double, nullable=False, default=0.0),
    Column("holdout_mu2", Double, nullable=False, default=0.0),
    Column("sharers", Integer, nullable=False, default=1),
    Column("weight", Double),
    Column("anomaly", Double),
    Column("suspicion", Double),
    Column("key_share", Text),
    Column("key", Text),
    Column("signature", Text),
    Column("body", Text),
    UniqueConstraint("run", "round", "bank"),
    Index(None, "bank", "state"),
    Index(None, "bank", "sequence"),
    Index(None, "run", "id"),
    Index(None, "bank", "id"),
    Index(None, "event"),
    Index(None, "bank", "event"),
)

versions = Table(
    "versions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run", ForeignKey("runs.id"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("round", Integer, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("published_at", Double),  # the version published last is the consortium's current model
    Column("epsilon", Double),
    Column("hits", Text),  # why it was held
    Column("file_hash", Text, nullable=False),
    Column("file", Text, nullable=False),
    UniqueConstraint("run", "number"),
    Index(None, "published_at"),
    Index(None, "number", "id"),
)

audit_events = Table(
    "audit_events",
    metadata,
    Column("sequence", Serial, primary_key=True, autoincrement=False),
    Column("at", Text, nullable=False, index=True),  # ISO 8601 in UTC: text, because it is hashed
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("run", Text),
    Column("round", Integer),
    Column("bank", Text),
    Column("version", Integer),
    Column("details", Text, nullable=False),
    Column("previous_hash", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("signature", Text, nullable=False),
    Index(None, "run", "sequence"),
    Index(None, "bank", "sequence"),
    Index(None, "kind", "sequence"),
    Index(None, "version", "sequence"),
    Index(None, "run", "bank", "sequence"),
    Index(None, "run", "kind", "sequence"),
    Index(None, "bank", "kind", "sequence"),
)

# The hash chain shows a change afterwards; these stop an accidental one. Migrations keep their own copy.
APPEND_ONLY = {
    "sqlite": [
        f"CREATE TRIGGER audit_events_no_{action.lower()} BEFORE {action} ON audit_events "
        "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
        for action in ("UPDATE", "DELETE")
    ],
    "postgresql": [
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$",
        "CREATE TRIGGER audit_events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_events "
        "EXECUTE FUNCTION refuse_change()",
    ],
}
