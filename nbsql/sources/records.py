"""What every reader takes and gives."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from nbsql import limits
from nbsql.errors import SourceError
from nbsql.sources.cleaning import checked, clean_text
from nbsql.sources.faults import Malformed

_LONG_LABEL = f"the label is longer than the limit of {limits.LABEL_BYTES} bytes; check --label-column"
_LONG_KEY = f"the key is longer than the limit of {limits.KEY_BYTES} bytes; check --key-column"
# What str.strip() removes, and the invisible marks that come with copied text.
_AROUND_LABELS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user knows about a source. Whatever is left out is worked out from the file."""

    text_columns: Sequence[str] = ()
    """Names in any letter case, or numbers from 1. Several are joined with a newline."""
    label_column: str | None = None
    key_column: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header: bool | None = None
    format: str | None = None
    skip_bad: bool = False
    """Yield a malformed record with its `problem`, instead of raising."""


@dataclass(slots=True)
class Record:
    """One document of a source. Its text, label and key are valid for PostgreSQL and within the limits."""

    text: str
    label: str | None
    key: str | None
    place: str
    """Where it is, for messages: "tickets.csv, line 17"."""
    cells: Sequence[str]
    """The input's row, matching `Source.columns`."""
    problem: str | None = None

    def reason_to_skip(self) -> str | None:
        """Why it is no labelled example, if it is not."""
        return "malformed" if self.problem else "no label" if self.label is None else None if self.text else "no text"


@dataclass(frozen=True)
class Request:
    """One call of `open_source`, as the readers see it."""

    name: str
    options: ReadOptions
    labelled: bool

    def refusal(self, cause: str) -> SourceError:
        return SourceError(f"{self.name}: {cause}")

    def check_key_column(self, *columns: str) -> None:
        """For a source that is not a table, and has only these columns to offer."""
        asked = self.options.key_column
        if asked and asked.lower() not in columns:
            fix = f"pass --key-column {columns[0]}" if columns else "leave out --key-column"
            raise self.refusal(f"there is no column {asked!r}; {fix}")


@dataclass
class Reading:
    """A reader's answer. A malformed record is always yielded: `Source` decides whether that stops the reading."""

    format: str
    title: str
    """The format as people name it: "JSON Lines"."""
    columns: Sequence[str]
    records: Iterator[Record]
    form: str = ""
    """How it is saved: "separated by tabs"."""
    roles: str = ""
    """Where the text and the labels come from."""
    fraction_read: Callable[[], float | None] | None = None
    """Given where the position in the stream does not tell."""


def make_record(place: str, cells: Sequence[str], text: str, label: str = "", key: str | None = None) -> Record:
    try:
        text = checked(text)
        if text.isspace():
            text = ""
        label = checked(label.strip(), limits.LABEL_BYTES, _LONG_LABEL).strip()
        if not label.isascii():
            # macOS stores accents as separate characters, which would make a second class that looks the same.
            label = unicodedata.normalize("NFC", label.strip(_AROUND_LABELS))
        if key is not None:
            key = checked(key, limits.KEY_BYTES, _LONG_KEY).strip()
            if text and not key:
                raise Malformed("the key is empty; fill it in, or leave out --key-column")
    except Malformed as cause:
        return bad_record(place, cells, cause)
    return Record(text, label or None, key or None, place, cells)


def bad_record(place: str, cells: Sequence[str], cause: Malformed | str) -> Record:
    return Record("", None, None, clean_text(place), cells, clean_text(str(cause)))
