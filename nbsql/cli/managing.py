"""Commands that look after one model."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.describing import command, describe_settings, describe_table, tune_and_say_if_due
from nbsql.cli.option_groups import using
from nbsql.cli.options import AsJson, DatabaseUrl, ModelName, NoTune, Yes
from nbsql.cli.terminal import confirm, counted, say, show, show_json, show_table
from nbsql.errors import NbsqlError
from nbsql.models import Settings
lazy from nbsql.training.transfer import exported_name


@using(nb=options.classifier)
def status(nb: Classifier, as_json: AsJson = False) -> None:
    """Show a model's classes, documents, terms and size.

    Example: nbsql status --model tickets
    """
    found = nb.status()
    if as_json:
        show_json(found)
        return
    show(f"Model:      {found.model}" + (f" ({describe_settings(found.settings)})" if found.settings.method else ""))
    show(f"Documents:  {found.documents:,} in {counted(len(found.classes), 'class')}")
    show(f"Terms:      {found.terms:,}")
    show(f"Size:       {found.size_bytes / 1e6:,.1f} MB, with any other models")
    if found.reason_to_tune:
        show(f"Tuning:     {command(nb.model, 'tune')} would help, since {found.reason_to_tune}")
    elif found.tuned_documents:
        show(f"Tuning:     done at {counted(found.tuned_documents, 'document')}")
    for table in found.attached:
        show(f"Attached:   {describe_table(table)}")
    if found.classes:
        show()
        show_table(
            ["Class", "Documents"], [(label, f"{n:,}") for label, n in found.classes.items()], numbers=range(1, 2)
        )


@using(nb=options.classifier)
def verify(
    nb: Classifier,
    limit: Annotated[int, Option(min=1, help="How many differences to list.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Compare the counts with a recount, and exit with 1 if they differ.

    Example: nbsql verify --model tickets
    """
    differences = nb.verify(limit)
    if as_json:
        show_json({"sound": not differences, "differences": differences})
    elif differences:
        rows = [[cell or "" for cell in asdict(difference).values()] for difference in differences]
        show_table(["Problem", "Label", "Term or key", "Stored", "Expected"], rows)
    else:
        show(f"Model {nb.model!r} is sound: its counts equal a recount.")
    if differences:
        raise NbsqlError(f"Model {nb.model!r} differs from a recount: mend it with {command(nb.model, 'rebuild')}.")


@using(settings=options.model_settings, nb=options.classifier)
def rebuild(nb: Classifier, settings: Settings, no_tune: NoTune = False) -> None:
    """Recount a model from its documents, with any new settings.

    Example: nbsql rebuild --stem english
    """
    nb.rebuild(settings)
    found = nb.status()
    say(f"Recounted {counted(found.documents, 'document')} ({describe_settings(found.settings)}).")
    if settings != Settings() and not no_tune:
        tune_and_say_if_due(nb)


@using(nb=options.classifier)
def export(nb: Classifier, file: Annotated[str, Argument(help="The file to write.")]) -> None:
    """Write one whole model, with its documents, to a file.

    Example: nbsql export tickets.nbsql --model tickets
    """
    say(f"Exported {counted(nb.export(file), 'document')} to {file}.")


def restore(
    file: Annotated[str, Argument(help="A file from `nbsql export`.")],
    yes: Yes = False,
    db: DatabaseUrl = None,
    model: ModelName = None,
) -> None:
    """Make a model from an exported one, under its own name unless --model gives another.

    Example: nbsql restore tickets.nbsql --db postgresql://app@db.example.com/app
    """
    with options.classifier(db, model or exported_name(file)) as nb:
        existing = [summary for summary in nb.models() if summary.name == nb.model]
        if existing and not yes:
            exported_name(file)  # refuses a wrong file before the question; a pipe can be read only once
        for summary in existing:
            confirm(f"Replace model {nb.model!r} and its {counted(summary.documents, 'document')}?", yes)
        say(f"Restored {counted(nb.restore(file, replace=bool(existing)), 'document')} as model {nb.model!r}.")
