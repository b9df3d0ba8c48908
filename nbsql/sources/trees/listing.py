"""`.labels` files, of `path label` lines, and `.list` files, of paths alone."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from nbsql.sources.decoding import Text
from nbsql.sources.faults import excerpt
from nbsql.sources.records import Reading, Record, Request, bad_record, make_record
from nbsql.sources.streams import Stream, open_stream
from nbsql.sources.trees.members import member_records

_LONGEST_LINE = 5000


def read_listing(stream: Stream, text: Text, request: Request, format: str) -> Reading:
    if format == "list" and request.labelled:
        raise request.refusal("lists paths but no labels; use a .labels file, whose lines are `path label`")
    request.check_key_column("path")
    folder = _folder_of(stream)
    columns = ["path", "label"] if format == "labels" else ["path"]

    def records() -> Iterator[Record]:
        blank_lines = 0
        for number, line in enumerate(text.lines(), 1):
            if not (line := line.strip()):
                blank_lines += not request.labelled
                continue
            for blank in range(number - blank_lines, number):
                yield make_record(f"{request.name}, line {blank}", [""] * len(columns), "")
            blank_lines = 0
            place = f"{request.name}, line {number}"
            if not (entry := _resolve(line, folder)):
                written = line.rsplit(None, 1)[0] if format == "labels" else line
                cause = f"there is no file {excerpt(written, 200)!r}; paths are relative to {str(folder.absolute())!r}"
                yield bad_record(place, [written, ""][: len(columns)], cause)
                continue
            written, path, label = entry
            cells = [written, label][: len(columns)]
            yield from member_records(
                partial(open_stream, path), f"{place} ({written})", written, cells, label, request
            )

    return Reading(format, "List of files", columns, records(), roles="a document from each file")


def format_of_listing(stream: Stream, text: Text) -> str | None:
    """Lines that name files which exist are a list, as from `find`, and not texts to classify."""
    entries = []
    for line in [stripped for line in text.head_lines()[:5] if (stripped := line.strip())]:
        entry = _resolve(line, _folder_of(stream))
        if not entry or not re.search(r"[./\\]", entry[0]):
            return None
        entries.append(entry)
    if not entries:
        return None
    return "labels" if any(label for _, _, label in entries) else "list"


def _folder_of(stream: Stream) -> Path:
    return Path(stream.name).parent if stream.is_named else Path()


def _resolve(line: str, folder: Path) -> tuple[str, str, str] | None:
    """The path as written, the path to open, and the label. Both may hold spaces, so the files settle the split."""
    if len(line) > _LONGEST_LINE:
        return None
    for end in [*reversed([gap.start() for gap in re.finditer(r"\s+", line)][:20]), len(line)]:
        written = line[:end]
        for spelling in dict.fromkeys([written, written.strip('"').replace("\\", "/")]):
            # Unlike pathlib, this keeps "./", so that a file named "-" is not taken for stdin.
            if os.path.isfile(path := os.path.join(folder, spelling)):  # noqa: PTH113, PTH118
                return written, path, line[end:].strip()
    return None
