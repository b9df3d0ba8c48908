"""Options that several commands share."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer import Argument, Option

from nbsql.cli import terminal
from nbsql.errors import SourceError
lazy from nbsql.classifier import Classifier
lazy from nbsql.models import Settings
lazy from nbsql.sources import ReadOptions, read_document

READING = "Reading a source"


def not_empty(value: str | None) -> str | None:
    """An unset shell variable must not mean the default."""
    if value is not None and not value.strip():
        raise typer.BadParameter("it cannot be empty")
    return value


DatabaseUrl = Annotated[
    str | None,
    Option(
        "--db",
        metavar="URL",
        envvar="NBSQL_DATABASE_URL",
        callback=not_empty,
        help="The database. Default: the embedded server.",
    ),
]
ModelName = Annotated[
    str | None,
    Option(
        "--model", "-m", metavar="NAME", envvar="NBSQL_MODEL", callback=not_empty, help='The model. Default: "default".'
    ),
]
# Both are accepted after every command's name, also where they mean nothing.
IgnoredUrl = Annotated[str | None, Option("--db", hidden=True)]
IgnoredModel = Annotated[str | None, Option("--model", "-m", hidden=True)]
Files = Annotated[list[str] | None, Argument(help="Each file is one document; - is stdin.", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Text = Annotated[str | None, Option("--text", "-t", help="The document itself, in place of a file.")]
Encoding = Annotated[str | None, Option(help="The files' encoding, such as cp1252.", rich_help_panel=READING)]
NoTune = Annotated[bool, Option("--no-tune", help="Do not tune afterwards, even if it is due.")]
AllowCaseVariants = Annotated[bool, Option("--allow-case-variants", help="Keep labels that differ only in case.")]


@contextmanager
def classifier(db: DatabaseUrl = None, model: ModelName = None) -> Iterator[Classifier]:
    with terminal.showing_progress() as progress, Classifier(db, model or "default", progress=progress) as nb:
        try:
            yield nb
        except KeyboardInterrupt as interruption:
            terminal.say(" ".join(["Interrupted.", *getattr(interruption, "__notes__", [])]))
            raise


def _reading(help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel=READING, show_default=False)


def read_options(
    text_column: Annotated[list[str] | None, _reading("By name, number or letter. Repeat to join several.")] = None,
    label_column: Annotated[str | None, _reading("By name, number or letter.")] = None,
    encoding: Encoding = None,
    delimiter: Annotated[str | None, _reading('The separator, such as ";" or "tab".')] = None,
    sheet: Annotated[str | None, _reading("A workbook's sheet, by name or number.")] = None,
    header: Annotated[bool | None, _reading("Whether the table has a header.", "--header/--no-header")] = None,
    format: Annotated[str | None, _reading("Such as csv, jsonl or folder, when nothing else tells.")] = None,
    skip_bad: Annotated[bool, _reading("List malformed records and go on.", "--skip-bad")] = False,
) -> ReadOptions:
    return ReadOptions(
        text_columns=text_column or (),
        label_column=label_column,
        encoding=encoding,
        delimiter=delimiter,
        sheet=sheet,
        header=header,
        format=format,
        skip_bad=skip_bad,
    )


def model_settings(
    method: Annotated[str | None, Option(help="weighted (the default), multinomial, complement or presence.")] = None,
    alpha: Annotated[float | None, Option(help="Smoothing. In a new model with no --method: multinomial.")] = None,
    token_pattern: Annotated[str | None, Option(metavar="RE", help="A regular expression for one token.")] = None,
    ngrams: Annotated[int | None, Option(help="The most words in a phrase, from 1 to 5.")] = None,
    stem: Annotated[str | None, Option(metavar="LANGUAGE", help="Such as english, or none.")] = None,
    stopwords: Annotated[str | None, Option(metavar="LANGUAGE", help="Such as english, or none.")] = None,
    keep_case: Annotated[bool | None, Option("--keep-case/--fold-case", help="Tell capitals apart.")] = None,
    unseen: Annotated[str | None, Option(help="drop or smooth the words that the model has not seen.")] = None,
    prior: Annotated[str | None, Option(help="learned from the classes' sizes, or uniform.")] = None,
) -> Settings:
    return Settings(**locals())


def documents(files: list[str] | None, text: str | None, encoding: str | None) -> Iterator[tuple[str, str]]:
    """Each document's path and text. With neither files nor --text, it is stdin."""
    if text is not None:
        if files:
            raise typer.BadParameter("give files or --text, not both")
        yield "--text", text
    elif not files and (sys.stdin is None or sys.stdin.isatty()):
        raise typer.BadParameter("give a file, --text, or a document on stdin")
    else:
        for path in files or ["-"]:
            if " " in path and not os.path.lexists(path):
                raise SourceError(f"{path}: no such file; for a text, use --text")
            yield path, read_document(path, encoding=encoding)
