"""One file as one document, read the same way alone, in a folder and from a list."""

import itertools
import os
from contextlib import ExitStack

from nbsql.sources.cleaning import checked, clean_text
from nbsql.sources.decoding import Text, check_encoding
from nbsql.sources.faults import BINARY, Malformed, naming_faults
from nbsql.sources.formats import SUFFIXES, format_of_bytes, format_of_lines
from nbsql.sources.streams import Stream, open_stream
lazy from nbsql.sources.mail.mbox import messages
lazy from nbsql.sources.mail.message import Mail
lazy from nbsql.sources.markup import html_to_text
lazy from nbsql.sources.tables.dialects import best_trial

_COLLECTION = (
    "holds many documents, not one; use `nbsql import` to learn them, `nbsql classify --batch` to label them, "
    "or --source to remove or relabel them"
)
_TRIAL_CHARACTERS = 16384


def read_document(path: str | os.PathLike[str], *, encoding: str | None = None) -> str:
    """The text of one file, or of stdin for "-". Binary files and collections are refused."""
    name = os.fspath(path)
    check_encoding(encoding)
    with naming_faults("stdin" if name == "-" else name), ExitStack() as resources:
        try:
            stream = open_stream(name, resources)
        except IsADirectoryError:
            raise Malformed(f"a folder {_COLLECTION}, or name its files: {name.rstrip('/')}/*") from None
        return document_text(stream, encoding, refuse_unnamed_tables=True)


def document_text(stream: Stream, encoding: str | None, *, refuse_unnamed_tables: bool = False) -> str:
    if not stream.head:
        return ""
    format = format_of_bytes(stream) or SUFFIXES.get(stream.suffix)
    if format == "eml":
        return checked(Mail(stream.read_record()).text)
    if format == "mbox":
        # Delivery programs put a mailbox's separator above a single message.
        match list(itertools.islice(messages(stream), 2)):
            case [Mail() as mail]:
                return checked(mail.text)
            case [Malformed() as cause]:
                raise cause
    if format == "zip" and stream.suffix != ".zip" and b"[Content_Types].xml" in stream.head:
        raise Malformed(BINARY)
    if format:
        raise Malformed(f"this {format} file {_COLLECTION}")

    text = Text(stream.record_chunks(), encoding)
    if refuse_unnamed_tables and _is_collection(text):
        raise Malformed(f"this table {_COLLECTION}")
    whole = "".join(text.chunks)
    if stream.suffix in (".html", ".htm"):
        whole = html_to_text(clean_text(whole))
    return "" if whole.isspace() else checked(whole)


def _is_collection(text: Text) -> bool:
    lines = text.head_lines(_TRIAL_CHARACTERS)
    if (format := format_of_lines(text)) == "json":
        # One JSON object is one document; an array of them, or one a line, is not.
        return text.head.lstrip("[ \n").startswith("{") and (text.head.lstrip()[0] == "[" or "}\n{" in text.head)
    return len(lines) > 1 and (format == "fasttext" or best_trial(lines).is_plainly_table)
