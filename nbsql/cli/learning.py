"""Commands that add documents."""

from dataclasses import asdict, replace
from typing import Annotated

import typer
from typer import Argument, Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.describing import command, some_of, tune_and_say_if_due
from nbsql.cli.option_groups import using
from nbsql.cli.options import AllowCaseVariants, AsJson, Encoding, Files, NoTune, Text, not_empty
from nbsql.cli.terminal import counted, excerpt, say, show, show_json, show_table
from nbsql.sources import ReadOptions
from nbsql.training.importing import Imported, source_name
from nbsql.training.learning import Learned

MANY_LABELS = 50
OUTCOMES = ("added", "unchanged", "corrected", "updated")


@using(nb=options.classifier)
def add(
    nb: Classifier,
    label: Annotated[str, Option("--label", "-l", callback=not_empty, help="The documents' label.")],
    files: Files = None,
    text: Text = None,
    key: Annotated[str | None, Option(help="Name the document, so that adding it again updates it.")] = None,
    encoding: Encoding = None,
    allow_case_variants: AllowCaseVariants = False,
    no_tune: NoTune = False,
    as_json: AsJson = False,
) -> None:
    """Learn each file as one document.

    The same text again changes nothing; with another label it is a correction.

    Example: nbsql add --label spam offer.eml
    """
    if key is not None and len(files or []) > 1:
        raise typer.BadParameter("--key names one document, so give one file")
    outcomes = dict.fromkeys(OUTCOMES, 0)
    # All are read first, so that a missing file changes nothing.
    for path, body in list(options.documents(files, text, encoding)):
        source = source_name(path) if text is None else None
        report = nb.add(body, label, key=key, source=source, tune=False, allow_case_variants=allow_case_variants)
        _announce(nb, report)
        for outcome in outcomes:
            outcomes[outcome] += getattr(report, outcome)
    say(f"Label {label!r}: {_outcomes(outcomes)}.")
    if not no_tune:
        tune_and_say_if_due(nb)
    if as_json:
        show_json(outcomes)


@using(reading=options.read_options, nb=options.classifier)
def import_(
    nb: Classifier,
    reading: ReadOptions,
    sources: Annotated[list[str], Argument(help="Tables, folders, archives or mail; - is stdin.")],
    key_column: Annotated[str | None, Option(help="Names each document, so that a later import updates it.")] = None,
    source: Annotated[str | None, Option(help="The name to know this source by. Default: its path.")] = None,
    sync: Annotated[bool, Option("--sync", help="Remove the documents that the source no longer has.")] = False,
    overwrite: Annotated[bool, Option("--replace", help="Take over keys that another source holds.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be learned, and change nothing.")] = False,
    allow_case_variants: AllowCaseVariants = False,
    no_tune: NoTune = False,
    as_json: AsJson = False,
) -> None:
    """Learn a labelled collection.

    Running it again, or after an interruption, adds only what is missing.

    Example: nbsql import tickets.csv --text-column subject --text-column message --label-column team
    """
    if source is not None and len(sources) > 1:
        raise typer.BadParameter("--source names one source, so import them one at a time")
    for path in sources:
        report = nb.import_source(
            path,
            replace(reading, key_column=key_column),
            name=source,
            sync=sync,
            replace=overwrite,
            dry_run=dry_run,
            tune=False,
            allow_case_variants=allow_case_variants,
        )
        if not dry_run:
            _announce(nb, report)
        _summarise(nb.model, path, report, dry_run=dry_run, sync=sync)
        if as_json:
            show_json({name: value for name, value in asdict(report).items() if name != "tuning"})
        elif dry_run:
            show_table(
                ["Label", "Documents"], [(k, f"{n:,}") for k, n in sorted(report.labels.items())], numbers=range(1, 2)
            )
            show()
            show_table(["Label", "First documents"], [(label, excerpt(text)) for label, text in report.examples])
    if not (no_tune or dry_run):
        tune_and_say_if_due(nb)


def _announce(nb: Classifier, report: Learned) -> None:
    if report.new_model:
        say(f"New model: {nb.model}")
    if labels := sorted(report.new_labels):
        say(f"New label{'s' * (len(labels) > 1)}: {some_of(labels)}")


def _outcomes(counts: dict[str, int]) -> str:
    words = {"unchanged": "already there"}
    return ", ".join(f"{n:,} {words.get(name, name)}" for name, n in counts.items() if n or name == "added")


def _summarise(model: str, path: str, report: Imported, *, dry_run: bool, sync: bool) -> None:
    for problem in report.problems:
        say(f"Skipped {problem}")
    counts = {name: getattr(report, name) for name in OUTCOMES}
    counts |= {f"skipped ({reason})": count for reason, count in report.skipped.items()}
    say(f"Read {counted(report.read, 'row')} from {'stdin' if path == '-' else path} ({report.description}).")
    say(f"{'A dry run, which changed nothing. It would be: ' if dry_run else ''}{_outcomes(counts)}.")
    if report.missing:
        fate = f"{report.removed:,} removed" if sync and not dry_run else "--sync would remove them"
        say(f"No longer in the file: {counted(report.missing, 'document')}; {fate}.")
        for label, text in report.missing_examples:
            say(f"  {label}: {excerpt(text)}")
        if more := report.missing - len(report.missing_examples):
            say(f"  and {more:,} more")
    if report.new_model and len(report.labels) == 1:
        say("All of it has one label, which the model will give to everything until it learns another.")
    if len(report.new_labels) > max(MANY_LABELS, report.read / 2):
        undo = "" if dry_run else f", and undo this with {command(model, 'remove', '--source', report.source)}"
        say(f"Most rows have a label of their own. If that is a slip, check --label-column{undo}.")
