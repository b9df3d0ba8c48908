"""The whole schema, from the files in migrations/sql."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for file in sorted((Path(__file__).parents[1] / "sql").glob("*.sql")):
        # SQLAlchemy would take a colon for a parameter, and Alembic adds the last semicolon.
        op.execute(file.read_text(encoding="utf-8").rstrip().removesuffix(";").replace(":", r"\:"))
