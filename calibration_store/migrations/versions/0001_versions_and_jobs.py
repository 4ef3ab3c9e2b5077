"""Versions, their documents, which one is active, and jobs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    compatibility = op.create_table(
        "howsure_compatibility",
        sa.Column("oldest_reader", sa.Integer, primary_key=True, autoincrement=False),
    )
    op.bulk_insert(compatibility, [{"oldest_reader": 1}])
    op.create_table(
        "howsure_versions",
        *_required(model=sa.Text, name=sa.Text, number=sa.Integer),
        *_required(id=sa.Text, row_count=sa.Integer, created=sa.Double),
        sa.PrimaryKeyConstraint("model", "name", "number"),
        sa.UniqueConstraint("model", "name", "id", name="howsure_versions_content"),
    )
    op.create_table(
        "howsure_documents",
        *_required(model=sa.Text, name=sa.Text, number=sa.Integer, document=sa.LargeBinary),
        sa.PrimaryKeyConstraint("model", "name", "number"),
    )
    op.create_table(
        "howsure_activations",
        *_required(model=sa.Text, name=sa.Text, number=sa.Integer),
        *_required(generation=sa.Integer, by_hand=sa.Integer),
        sa.PrimaryKeyConstraint("model", "name"),
    )
    op.create_table(
        "howsure_jobs",
        *_required(id=sa.Text, kind=sa.Text, name=sa.Text, state=sa.Text),
        *_required(done=sa.Integer, total=sa.Integer, heartbeat=sa.Double),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]
