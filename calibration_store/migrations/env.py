"""Run by Alembic, inside the transaction that `migrate` has opened and locked."""

from alembic import context

from calibration_store.schema import REVISION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=REVISION_TABLE)
context.run_migrations()
