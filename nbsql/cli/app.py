"""The list of commands."""

import importlib
import os
from typing import Annotated
lazy from importlib.metadata import version

import typer

from nbsql.cli import parameters, terminal
from nbsql.cli.options import DatabaseUrl, ModelName

# Each command's module, and the heading that it stands under in --help.
COMMANDS = {
    "add": ("learning", "Train"),
    "import": ("learning", "Train"),
    "remove": ("editing", "Train"),
    "relabel": ("editing", "Train"),
    "attach": ("attaching", "Train"),
    "detach": ("attaching", "Train"),
    "classify": ("classifying", "Classify"),
    "explain": ("classifying", "Classify"),
    "evaluate": ("evaluating", "Measure and improve"),
    "tune": ("evaluating", "Measure and improve"),
    "audit": ("evaluating", "Measure and improve"),
    "status": ("managing", "Manage"),
    "verify": ("managing", "Manage"),
    "rebuild": ("managing", "Manage"),
    "export": ("managing", "Manage"),
    "restore": ("managing", "Manage"),
    "models": ("models", "Manage"),
    "db": ("db", "Manage"),
}


def _print_version(asked: bool) -> None:
    if asked:
        print("nbsql", version("nbsql"))
        raise typer.Exit


def _root(
    db: DatabaseUrl = None,
    model: ModelName = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A Naive Bayes text classifier that lives in PostgreSQL.

    Example: nbsql import tickets.csv && nbsql classify --text "my card has not arrived"
    """
    # The commands read these two from the environment, so they work before a command's name as well as after it.
    os.environ.update({name: value for name, value in [("NBSQL_DATABASE_URL", db), ("NBSQL_MODEL", model)] if value})


def build(only: str | None = None) -> typer.Typer:
    """With `only`, just that command is loaded, which takes a fraction of the time."""
    app = typer.Typer(name="nbsql", no_args_is_help=True)
    app.callback()(_root)
    for name in [only] if only in COMMANDS else COMMANDS:
        module, heading = COMMANDS[name]
        command = getattr(importlib.import_module(f"nbsql.cli.{module}"), "import_" if name == "import" else name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=heading)
        else:
            app.command(name, rich_help_panel=heading)(command)
    return app


def run(arguments: list[str]) -> int:
    """Returns the exit status."""
    command = typer.main.get_command(build(next(iter(arguments), None)))
    parameters.adjust(command)
    try:
        return command(arguments, prog_name="nbsql", standalone_mode=False) or 0
    except typer.Abort:
        terminal.say("Nothing was changed.")
        return 1
    except typer.TyperException as error:
        # Printed by us, since Typer would repeat a misplaced URL with its password.
        if message := error.format_message():
            context = getattr(error, "ctx", None)
            terminal.say(f"Error: {message.rstrip('.')}. See `{context.command_path if context else 'nbsql'} --help`.")
        return 2
