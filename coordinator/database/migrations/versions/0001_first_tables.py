"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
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


def upgrade() -> None:
    op.create_table(
        "audit_events",
        sa.Column("sequence", SERIAL, autoincrement=False, nullable=False),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("round", sa.Integer()),
        sa.Column("bank", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("previous_hash", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sequence", name="pk_audit_events"),
    )
    op.create_index("ix_audit_events_at", "audit_events", ["at"])
    op.create_index("ix_audit_events_bank_kind_sequence", "audit_events", ["bank", "kind", "sequence"])
    op.create_index("ix_audit_events_bank_sequence", "audit_events", ["bank", "sequence"])
    op.create_index("ix_audit_events_kind_sequence", "audit_events", ["kind", "sequence"])
    op.create_index("ix_audit_events_run_bank_sequence", "audit_events", ["run", "bank", "sequence"])
    op.create_index("ix_audit_events_run_kind_sequence", "audit_events", ["run", "kind", "sequence"])
    op.create_index("ix_audit_events_run_sequence", "audit_events", ["run", "sequence"])
    op.create_index("ix_audit_events_version_sequence", "audit_events", ["version", "sequence"])
    op.create_table(
        "invitations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_invitations"),
        sa.UniqueConstraint("token_hash", name="uq_invitations_token_hash"),
    )
    op.create_table(
        "principals",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text()),
        sa.Column("public_key", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("last_seen", sa.Double()),
        sa.PrimaryKeyConstraint("name", name="pk_principals"),
        sa.UniqueConstraint("token_hash", name="uq_principals_token_hash"),
    )
    op.create_table(
        "runs",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("published_version", sa.Integer()),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_runs"),
        sa.UniqueConstraint("id", name="uq_runs_id"),
    )
    op.create_index("ix_runs_state", "runs", ["state"])
    op.create_table(
        "contributions",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("bank", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("received_at", sa.Double()),
        sa.Column("event", sa.BigInteger()),
        sa.Column("sequence", sa.Integer()),
        sa.Column("training_mu2", sa.Double(), nullable=False),
        sa.Column("holdout_mu2", sa.Double(), nullable=False),
        sa.Column("sharers", sa.Integer(), nullable=False),
        sa.Column("weight", sa.Double()),
        sa.Column("anomaly", sa.Double()),
        sa.Column("suspicion", sa.Double()),
        sa.Column("key_share", sa.Text()),
        sa.Column("key", sa.Text()),
        sa.Column("signature", sa.Text()),
        sa.Column("body", sa.Text()),
        sa.ForeignKeyConstraint(["bank"], ["principals.name"], name="fk_contributions_bank"),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_contributions_run"),
        sa.PrimaryKeyConstraint("id", name="pk_contributions"),
        sa.UniqueConstraint("run", "round", "bank", name="uq_contributions_run_round_bank"),
    )
    op.create_index("ix_contributions_bank_event", "contributions", ["bank", "event"])
    op.create_index("ix_contributions_bank_id", "contributions", ["bank", "id"])
    op.create_index("ix_contributions_bank_sequence", "contributions", ["bank", "sequence"])
    op.create_index("ix_contributions_bank_state", "contributions", ["bank", "state"])
    op.create_index("ix_contributions_event", "contributions", ["event"])
    op.create_index("ix_contributions_run_id", "contributions", ["run", "id"])
    op.create_table(
        "rounds",
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("quorum", sa.Integer(), nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("keys_out", sa.Boolean(), nullable=False),
        sa.Column("approved", sa.Boolean(), nullable=False),
        sa.Column("tolerance", sa.Integer()),
        sa.Column("evaluation", sa.Text()),
        sa.Column("task_hash", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_rounds_run"),
        sa.PrimaryKeyConstraint("run", "number", name="pk_rounds"),
    )
    op.create_table(
        "run_banks",
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("bank", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("absent", sa.Boolean(), nullable=False),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["bank"], ["principals.name"], name="fk_run_banks_bank"),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_run_banks_run"),
        sa.PrimaryKeyConstraint("run", "bank", name="pk_run_banks"),
    )
    op.create_table(
        "versions",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("published_at", sa.Double()),
        sa.Column("epsilon", sa.Double()),
        sa.Column("hits", sa.Text()),
        sa.Column("file_hash", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_versions_run"),
        sa.PrimaryKeyConstraint("id", name="pk_versions"),
        sa.UniqueConstraint("run", "number", name="uq_versions_run_number"),
    )
    op.create_index("ix_versions_number_id", "versions", ["number", "id"])
    op.create_index("ix_versions_published_at", "versions", ["published_at"])
    op.create_index("ix_versions_state", "versions", ["state"])
    for statement in APPEND_ONLY[op.get_bind().dialect.name]:
        op.execute(statement)
