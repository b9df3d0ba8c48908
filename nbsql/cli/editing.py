"""Commands that untrain or correct stored documents."""

from typing import Annotated

import typer
from typer import Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.describing import describe_tuning, some_of
from nbsql.cli.option_groups import using
from nbsql.cli.options import AllowCaseVariants, AsJson, Encoding, Files, NoTune, Text, Yes, not_empty
from nbsql.cli.terminal import confirm, counted, say, show_json
from nbsql.errors import NbsqlError

Keys = Annotated[list[str] | None, Option("--key", help="The document with this key. Repeatable.")]
SourceName = Annotated[
    str | None, Option("--source", callback=not_empty, help="The documents imported from this file or folder.")
]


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
    no_tune: NoTune = False,
    as_json: AsJson = False,
) -> None:
    """Untrain documents, by file, text, key, label or source.

    With several of these, a document has to match them all.

    Example: nbsql remove --source january.csv
    """
    texts = _selected_texts(files, text, encoding, key, label, source)
    if not (texts or key or source) and (size := nb.status().classes.get(label or "")):
        confirm(f"Remove the class {label!r} and its {counted(size, 'document')}?", yes)
    report = nb.remove(texts=texts, keys=key or (), label=label, source=source, tune=not no_tune)
    if as_json:
        show_json({"removed": report.removed, "kept": report.kept})
    _require_matches(nb, "removed", report.removed + report.kept, source)
    say(f"Removed {counted(report.removed, 'document')}.")
    if report.kept:
        say(f"Kept {counted(report.kept, 'document')} that another source also has.")
    if report.tuning:
        say(describe_tuning(report.tuning))


@using(nb=options.classifier)
def relabel(
    nb: Classifier,
    to: Annotated[str, Option(callback=not_empty, help="The new label.")],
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
    if as_json:
        show_json({"relabelled": matched})
    _require_matches(nb, "relabelled", matched, source)
    if is_new:
        say(f"New label: {to}")
    say(f"Relabelled {counted(matched, 'document')}.")


def _selected_texts(files: list[str] | None, text: str | None, encoding: str | None, *others: object) -> list[str]:
    if files or text is not None:
        return [body for _, body in options.documents(files, text, encoding)]
    if not any(others):
        raise typer.BadParameter("say which documents, with a file, --text, --key, --label or --source")
    return []


def _require_matches(nb: Classifier, verb: str, count: int, source: str | None) -> None:
    if not count:
        hint = f" Its sources are {some_of(known)}." if source and (known := nb.sources()) else ""
        raise NbsqlError(f"Nothing was {verb}: no document of model {nb.model!r} matches.{hint}")
