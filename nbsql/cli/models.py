"""`nbsql models`."""

from typing import Annotated

import typer

from nbsql.cli import options
from nbsql.cli.describing import describe_settings
from nbsql.cli.option_groups import using
from nbsql.cli.options import AsJson, DatabaseUrl, IgnoredModel, Yes, not_empty
from nbsql.cli.terminal import confirm, counted, say, show_json, show_table
from nbsql.models import Settings

Name = Annotated[str, typer.Argument(callback=not_empty, help="The model's name.")]

models = typer.Typer(no_args_is_help=True, help="Create, list and drop models.\n\nExample: nbsql models list")


@models.command()
@using(settings=options.model_settings)
def create(settings: Settings, name: Name, db: DatabaseUrl = None, model: IgnoredModel = None) -> None:
    """Create a model with settings of your own. Without this, its first document creates it.

    Example: nbsql models create news --method multinomial --alpha 0.06 --stem english
    """
    with options.classifier(db, name) as nb:
        nb.create(settings)
        say(f"New model: {name} ({describe_settings(nb.status().settings)})")


@models.command("list")
def list_(as_json: AsJson = False, db: DatabaseUrl = None, model: IgnoredModel = None) -> None:
    """List the database's models.

    Example: nbsql models list --json
    """
    with options.classifier(db) as nb:
        found = nb.models()
    if as_json:
        show_json(found)
    elif found:
        rows = [(m.name, f"{m.documents:,}", f"{m.classes:,}", describe_settings(m.settings)) for m in found]
        show_table(["Model", "Documents", "Classes", "Settings"], rows, numbers=range(1, 3))
    else:
        say("There are no models yet: `nbsql add` or `nbsql import` makes one.")


@models.command()
def drop(name: Name, yes: Yes = False, db: DatabaseUrl = None, model: IgnoredModel = None) -> None:
    """Drop a model and its documents. Attached tables stay as they are.

    Example: nbsql models drop news --yes
    """
    with options.classifier(db, name) as nb:
        confirm(f"Drop model {name!r} and its {counted(nb.status().documents, 'document')}?", yes)
        nb.drop()
    say(f"Dropped model {name!r}.")
