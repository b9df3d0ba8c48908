"""Mailboxes. The standard library's reader needs a path, so it cannot take a pipe or a compressed file."""

import io
import re
from collections.abc import Iterator

from nbsql.sources.faults import TOO_LARGE, Malformed
from nbsql.sources.formats import MBOX_SEPARATOR
from nbsql.sources.mail.message import Mail
from nbsql.sources.records import Reading, Record, Request, bad_record, make_record
from nbsql.sources.streams import CHUNK_BYTES, RECORD_BYTES, Stream

_COLUMNS = ("path", "message-id", "date", "from", "subject")
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)


def read_mail(stream: Stream, request: Request, format: str) -> Reading:
    """The label is the header that --label-column names, or else the mailbox's name."""
    label_header, key_header = request.options.label_column, request.options.key_column
    if request.labelled and not label_header and (format == "eml" or not stream.is_named):
        raise request.refusal(
            "mail has no label of its own; use `nbsql add --label`, a folder per label, or --label-column HEADER"
        )

    def records() -> Iterator[Record]:
        for number, mail in enumerate(messages(stream) if format == "mbox" else [Mail(stream.read_record())], 1):
            place = f"{stream.name}, message {number}" if format == "mbox" else stream.name
            if isinstance(mail, Malformed):
                yield bad_record(place, [place, *[""] * len(_COLUMNS[1:])], mail)
                continue
            label = mail.header(label_header) if label_header else stream.stem if request.labelled else ""
            key = mail.header(key_header) if key_header else None
            yield make_record(place, [place, *map(mail.header, _COLUMNS[1:])], mail.text, label, key)

    roles = "text from the subject, sender and body"
    if request.labelled:
        roles += f", labels from {label_header!r}" if label_header else f", all labelled {stream.stem!r} after the file"
    return Reading(format, "Mail", _COLUMNS, records(), roles=roles)


def messages(stream: Stream) -> Iterator[Mail | Malformed]:
    for data in _split(stream):
        try:
            yield Mail(_ESCAPED_FROM.sub(rb"\1", data)) if len(data) <= RECORD_BYTES else Malformed(TOO_LARGE)
        except Malformed as cause:
            yield cause


def _split(stream: Stream) -> Iterator[bytes]:
    reader = io.BufferedReader(stream)
    message = bytearray()
    while line := reader.readline(CHUNK_BYTES):
        if line.startswith(b"From ") and MBOX_SEPARATOR.match(line):
            if message.strip():
                yield bytes(message)
            message.clear()
        elif len(message) <= RECORD_BYTES:
            message += line
    if message.strip():
        yield bytes(message)
