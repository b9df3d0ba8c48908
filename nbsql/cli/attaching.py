"""Commands that make a model follow a table."""

from typing import Annotated

from typer import Argument, Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.describing import describe_table, tune_and_say_if_due
from nbsql.cli.option_groups import using
from nbsql.cli.options import NoTune
from nbsql.cli.terminal import say

Table = Annotated[str, Argument(help="The table's name, as in SQL.")]


@using(nb=options.classifier)
def attach(
    nb: Classifier,
    table: Table,
    body: Annotated[str, Option(help="The text column, or several with commas between.")] = "body",
    label: Annotated[str, Option(help="The label column. Rows where it is NULL are skipped.")] = "label",
    confirmed: Annotated[str | None, Option(help="A boolean column; only rows where it is true train.")] = None,
    no_tune: NoTune = False,
) -> None:
    """Learn from a table of yours: its rows now, and every later change.

    Example: nbsql attach tickets --body "subject, message" --label team
    """
    nb.attach(table, body=body, label=label, confirmed=confirmed)
    for attached in nb.status().attached:
        say(f"Model {nb.model!r} follows {describe_table(attached)}.")
    if not no_tune:
        tune_and_say_if_due(nb)


@using(nb=options.classifier)
def detach(nb: Classifier, table: Table) -> None:
    """Stop following a table, and keep what was learned.

    Example: nbsql detach tickets
    """
    nb.detach(table)
    say(f"Model {nb.model!r} no longer follows {table}.")
