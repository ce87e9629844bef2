"""Alembic runs this, inside the transaction that `coordinator.database.migrate` gives it."""

from alembic import context

from coordinator.database.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
