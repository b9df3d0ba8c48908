"""Results on stdout; messages and progress on stderr. Users' text is always printed as text."""

import dataclasses
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import typer
lazy import rich.box
lazy import rich.console
lazy import rich.table
lazy import rich.text

from nbsql.database.urls import redact
from nbsql.progress import Progress, silent
lazy from nbsql.cli.progress_bar import Bar

# Control characters, and those that break lines or reverse the direction of what follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
PIPED_WIDTH = 10_000

_hide_progress: list[Callable[[], None]] = []


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def excerpt(text: str, length: int = 60) -> str:
    text = " ".join(text[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def say(message: str) -> None:
    _clear()
    with suppress(OSError):
        sys.stdout.flush()  # keeps the order when both go to one place
    print(*map(printable, redact(message).split("\n")), sep="\n", file=sys.stderr)


def fail(error: Exception) -> None:
    notes = getattr(error, "__notes__", [])
    stop = "." if notes and not str(error).endswith(".") else ""
    say(" ".join([f"Error: {error}{stop}", *notes]))


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if sys.stdin is None or not sys.stdin.isatty():
        say(f"Error: {question} Pass --yes to confirm.")
        raise typer.Exit(1)
    typer.confirm(printable(question), abort=True, err=True)


def show(*cells: str) -> None:
    if sys.stdout.isatty():
        _clear()
    sys.stdout.write("\t".join(map(printable, cells)) + "\n")


def show_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, default=lambda part: dataclasses.asdict(part))
    show(_UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: range = range(0)) -> None:
    """`numbers` are the columns to align right."""
    _clear()
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, heading in enumerate(headings):
        justify: rich.console.JustifyMethod = "right" if column in numbers else "left"
        table.add_column(rich.text.Text(printable(heading)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(rich.text.Text(printable(cell)) for cell in row))
    console = rich.console.Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n")


def _clear() -> None:
    for hide in _hide_progress:
        hide()


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_log_messages() -> None:
    logger = logging.getLogger("nbsql")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Messages()]


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    bar = Bar()
    _hide_progress.append(bar.hide)
    try:
        yield bar
    finally:
        _hide_progress.pop()()
