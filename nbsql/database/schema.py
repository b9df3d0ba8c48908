"""Installing the schema, and checking that it is the one that this package works with."""

import io
import threading
from pathlib import Path

lazy import alembic.command
lazy import alembic.config

from nbsql.database.session import Session
from nbsql.errors import SchemaError

VERSION = "0001"
# IF NOT EXISTS would need the right to create a schema even where an administrator has made this one for us.
CREATE_SCHEMA = "DO $$ BEGIN IF to_regnamespace('nbsql') IS NULL THEN CREATE SCHEMA nbsql; END IF; END $$;\n\n"

# Alembic keeps the run in progress in its modules' globals.
_alembic_lock = threading.Lock()


def installed_version(session: Session) -> str | None:
    return str(session.value("schema_version")) if session.value("has_schema") else None


def check(version: str) -> None:
    if version == VERSION:
        return
    if version < VERSION:
        age, fix = "older", "run `nbsql db upgrade`"
    else:
        age, fix = "newer", "upgrade the nbsql package"
    raise SchemaError(f"The database's nbsql schema ({version}) is {age} than this package's ({VERSION}): {fix}.")


def script(after: str | None = None) -> str:
    """The SQL that installs the schema, or upgrades the version given. It is meant to run in one transaction."""
    package = Path(__file__).parents[1]
    # Inside the package in a wheel, and beside it in a checkout.
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parent / "migrations"
    output = io.StringIO()
    config = alembic.config.Config(output_buffer=output)
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    try:
        with _alembic_lock:
            alembic.command.upgrade(config, f"{after or 'base'}:head", sql=True)
    except alembic.util.CommandError:
        raise SchemaError(
            f"This package knows no schema version {after!r}: correct it, or upgrade the nbsql package."
        ) from None
    return ("" if after else CREATE_SCHEMA) + output.getvalue()


def upgrade(session: Session, *, install_only: bool = False) -> bool:
    """Brings the schema up to date in the session's transaction. Returns whether there was anything to do."""
    session.run("lock_schema")
    version = installed_version(session)
    if version and (install_only or version >= VERSION):
        check(version)
        return False
    session.script(script(version))
    return True
