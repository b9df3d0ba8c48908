"""Commands that change what a model has learned."""

from dataclasses import asdict, replace
from typing import Annotated

import typer
from typer import Argument, Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.options import AllowCaseVariants, AsJson, Encoding, NoTune, Text, Yes, using
from nbsql.cli.terminal import counted, excerpt, say, show, show_json, show_table
from nbsql.errors import NbsqlError
from nbsql.sources import ReadOptions
from nbsql.training.importing import Imported, source_name
from nbsql.training.learning import Learned
lazy from nbsql.cli.evaluating import describe_tuning
lazy from nbsql.cli.managing import describe_table

LABELS_NAMED = 20

Files = Annotated[list[str] | None, Argument(help="Each file is one document; - is stdin.", show_default=False)]
Keys = Annotated[list[str] | None, Option("--key", help="The document with this key. Repeatable.")]
SourceName = Annotated[str | None, Option("--source", help="The documents imported from this file or folder.")]
Table = Annotated[str, Argument(help="The table's name, as in SQL.")]


@using(nb=options.classifier)
def add(
    nb: Classifier,
    label: Annotated[str, Option("--label", "-l", help="The documents' label.")],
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
    if not label.strip():
        raise typer.BadParameter("--label cannot be empty")
    outcomes = dict.fromkeys(["added", "unchanged", "corrected", "updated"], 0)
    # All are read first, so that a missing file changes nothing.
    for path, body in list(options.documents(files, text, encoding)):
        source = source_name(path) if text is None else None
        report = nb.add(body, label, key=key, source=source, tune=False, allow_case_variants=allow_case_variants)
        _announce(nb, report)
        for outcome in outcomes:
            outcomes[outcome] += getattr(report, outcome)
    say(f"Label {label!r}: {_outcomes(outcomes)}.")
    if not no_tune:
        _tune_if_due(nb)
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
        _summarise(path, report, dry_run=dry_run, sync=sync)
        if as_json:
            show_json({name: value for name, value in asdict(report).items() if name != "tuning"})
        elif dry_run:
            show_table(
                ["Label", "Documents"], [(k, f"{n:,}") for k, n in sorted(report.labels.items())], numbers=range(1, 2)
            )
            show()
            show_table(["Label", "First documents"], [(label, excerpt(text)) for label, text in report.examples])
    if not (no_tune or dry_run):
        _tune_if_due(nb)


@using(nb=options.classifier)
def remove(
    nb: Classifier,
    files: Files = None,
    text: Text = None,
    key: Keys = None,
    label: Annotated[str | None, Option("--label", "-l", help="The documents with this label.")] = None,
    source: SourceName = None,
    encoding: Encoding = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Untrain documents, by file, text, key, label or source.

    With several of these, a document has to match them all.

    Example: nbsql remove --source january.csv
    """
    texts = _selected_texts(files, text, encoding, key, label, source)
    if not (texts or key or source) and (size := nb.status().classes.get(label or "")):
        options.confirm(f"Remove the class {label!r} and its {counted(size, 'document')}?", yes)
    removed = nb.remove(texts=texts, keys=key or (), label=label, source=source)
    _report_matches(nb, "removed", removed, as_json)


@using(nb=options.classifier)
def relabel(
    nb: Classifier,
    to: Annotated[str, Option(help="The new label.")],
    files: Files = None,
    text: Text = None,
    key: Keys = None,
    label: Annotated[str | None, Option("--label", "--from", "-l", help="The documents with this label.")] = None,
    source: SourceName = None,
    encoding: Encoding = None,
    allow_case_variants: AllowCaseVariants = False,
    as_json: AsJson = False,
) -> None:
    """Correct documents' labels, or rename or merge a class.

    Example: nbsql relabel --label Cafe --to Groceries
    """
    texts = _selected_texts(files, text, encoding, key, label, source)
    is_new = to not in nb.status().classes
    matched = nb.relabel(
        to, texts=texts, keys=key or (), label=label, source=source, allow_case_variants=allow_case_variants
    )
    if matched and is_new:
        say(f"New label: {to}")
    _report_matches(nb, "relabelled", matched, as_json)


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
        _tune_if_due(nb)


@using(nb=options.classifier)
def detach(nb: Classifier, table: Table) -> None:
    """Stop following a table, and keep what was learned.

    Example: nbsql detach tickets
    """
    nb.detach(table)
    say(f"Model {nb.model!r} no longer follows {table}.")


def _announce(nb: Classifier, report: Learned) -> None:
    if report.new_model:
        say(f"New model: {nb.model}")
    if labels := sorted(report.new_labels):
        more = f" and {len(labels) - LABELS_NAMED:,} more" if len(labels) > LABELS_NAMED else ""
        say(f"New label{'s' * (len(labels) > 1)}: {', '.join(labels[:LABELS_NAMED])}{more}")


def _outcomes(counts: dict[str, int]) -> str:
    words = {"unchanged": "already there"}
    return ", ".join(f"{n:,} {words.get(name, name)}" for name, n in counts.items() if n or name == "added")


def _summarise(path: str, report: Imported, *, dry_run: bool, sync: bool) -> None:
    for problem in report.problems:
        say(f"Skipped {problem}")
    counts = {name: getattr(report, name) for name in ("added", "unchanged", "corrected", "updated")}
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


def _tune_if_due(nb: Classifier) -> None:
    if tuning := nb.tune_if_due():
        say(describe_tuning(tuning))


def _selected_texts(files: list[str] | None, text: str | None, encoding: str | None, *others: object) -> list[str]:
    if files or text is not None:
        return [body for _, body in options.documents(files, text, encoding)]
    if not any(others):
        raise typer.BadParameter("say which documents, with a file, --text, --key, --label or --source")
    return []


def _report_matches(nb: Classifier, verb: str, count: int, as_json: bool) -> None:
    if as_json:
        show_json({verb: count})
    if not count:
        raise NbsqlError(f"Nothing was {verb}: no document of model {nb.model!r} matches.")
    say(f"{verb.capitalize()} {counted(count, 'document')}.")
