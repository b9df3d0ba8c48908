"""`nbsql db`."""

from contextlib import closing
from typing import Annotated

import typer

from nbsql.cli.options import DatabaseUrl, IgnoredModel, IgnoredUrl
from nbsql.cli.terminal import say, show
from nbsql.database import embedded, schema
from nbsql.database.database import Database

db = typer.Typer(
    no_args_is_help=True, help="The database, its schema and the embedded server.\n\nExample: nbsql db url"
)


@db.command()
def url(db: DatabaseUrl = None, model: IgnoredModel = None) -> None:
    """Print the database's URL for other clients, starting the embedded server if need be.

    Example: psql "$(nbsql db url)"
    """
    with closing(Database(db)) as database:
        show(database.url())


@db.command()
def sql(
    after: Annotated[str | None, typer.Option(metavar="VERSION", help="Only the upgrade from this version.")] = None,
    db: IgnoredUrl = None,
    model: IgnoredModel = None,
) -> None:
    """Print the schema, for a migration tool of your own. Run it in one transaction.

    Example: nbsql db sql | psql --single-transaction -v ON_ERROR_STOP=1 "$DATABASE_URL"
    """
    print(schema.script(after))


@db.command()
def upgrade(db: DatabaseUrl = None, model: IgnoredModel = None) -> None:
    """Install the schema, or bring it up to this version's.

    Example: nbsql db upgrade --db postgresql://app@db.example.com/app
    """
    with closing(Database(db)) as database:
        say(f"The schema is {'now' if database.upgrade() else 'already'} at version {schema.VERSION}.")


@db.command()
def grant(
    role: Annotated[str, typer.Argument(help="An existing role.")],
    access: Annotated[str, typer.Argument(help="none, score, train or read_attached.")],
    db: DatabaseUrl = None,
    model: IgnoredModel = None,
) -> None:
    """Set what a role may do with the database's models.

    Example: nbsql db grant web score
    """
    with closing(Database(db)) as database:
        database.grant_access(role, access)
    say(f"Role {role!r} now has the access {access!r}.")


@db.command()
def start(db: IgnoredUrl = None, model: IgnoredModel = None) -> None:
    """Start the embedded server. Other commands do so by themselves.

    Example: nbsql db start
    """
    with closing(Database(embedded.start())) as database:
        database.install()
    say(f"The embedded server is running, with its data in {embedded.default_home()}.")


@db.command()
def stop(db: IgnoredUrl = None, model: IgnoredModel = None) -> None:
    """Stop the embedded server.

    Example: nbsql db stop
    """
    say("The embedded server has stopped." if embedded.stop() else "The embedded server was not running.")
