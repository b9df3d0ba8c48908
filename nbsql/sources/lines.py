"""One document a line: plain, or labelled in fastText's way."""

import re
from collections.abc import Iterator

from nbsql.sources.decoding import Text
from nbsql.sources.records import Reading, Record, Request, bad_record, make_record

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]*")


def read_lines(text: Text, request: Request) -> Reading:
    if request.labelled:
        raise request.refusal(
            "found no labels in it; learn one document with `nbsql add --label`, or for a table pass --delimiter"
        )
    request.check_key_column()
    records = (
        make_record(f"{request.name}, line {number}", [line], line)
        for number, line in enumerate(text.lines(), 1)
        if text.head
    )
    return Reading("lines", "Text", ["text"], records, "one document a line")


def read_fasttext(text: Text, request: Request) -> Reading:
    request.check_key_column()
    return Reading("fasttext", "fastText lines", ["label", "text"], _fasttext_records(text, request))


def _fasttext_records(text: Text, request: Request) -> Iterator[Record]:
    for number, line in enumerate(text.lines(), 1):
        place = f"{request.name}, line {number}"
        labels = list(dict.fromkeys(_FASTTEXT_LABEL.findall(line)))
        body = _FASTTEXT_LABEL.sub("", line).strip()
        cells = [" ".join(labels), body]
        if len(labels) > 1 and request.labelled:
            yield bad_record(place, cells, "has several labels, and a document takes one")
        elif labels or body or not request.labelled:
            yield make_record(place, cells, body, cells[0])
