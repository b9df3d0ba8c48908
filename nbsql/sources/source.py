"""Open any source: pick its reader, and stand between that reader and the caller."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from nbsql.errors import SourceError
from nbsql.sources.decoding import Text, check_encoding
from nbsql.sources.faults import naming_faults
from nbsql.sources.formats import FORMATS, SUFFIXES, format_of_bytes, format_of_lines
from nbsql.sources.records import Reading, ReadOptions, Record, Request
from nbsql.sources.streams import Stream, open_stream
lazy from nbsql.sources.lines import read_fasttext, read_lines
lazy from nbsql.sources.mail.mbox import read_mail
lazy from nbsql.sources.tables.delimited import is_delimited, read_delimited
lazy from nbsql.sources.tables.json_records import read_json
lazy from nbsql.sources.tables.parquet import read_parquet
lazy from nbsql.sources.tables.workbook import read_workbook
lazy from nbsql.sources.trees.archive import tar_walk, zip_walk
lazy from nbsql.sources.trees.folder import read_folder, read_tree
lazy from nbsql.sources.trees.layout import Layout
lazy from nbsql.sources.trees.listing import format_of_listing, read_listing


class Source:
    """A collection of documents. Use it as a context manager, and iterate over it once."""

    def __init__(self, path: str, options: ReadOptions, labelled: bool) -> None:
        self.name = "stdin" if path == "-" else path
        self._request = Request(self.name, options, labelled)
        self._stream: Stream | None = None
        self._text: Text | None = None
        with naming_faults(self.name), ExitStack() as resources:
            if path != "-" and Path(path).is_dir() and path:
                self._reading = read_folder(self._request)
            else:
                self._stream = open_stream(path, resources)
                self._reading = self._read(self._stream)
            self._resources = resources.pop_all()
        self.format = self._reading.format
        self.columns = self._reading.columns
        self._records = self._checked_records()

    @property
    def description(self) -> str:
        """How it is read. The encoding may change at the first byte that is not ASCII, however late that comes."""
        reading = self._reading
        encoding = self._text.encoding.upper().replace("CP125", "Windows-125") if self._text else ""
        form = ", ".join(filter(None, [reading.title, encoding, reading.form]))
        return "; ".join(filter(None, [form, reading.roles]))

    def fraction_read(self) -> float | None:
        if self._reading.fraction_read:
            return self._reading.fraction_read()
        return self._stream.fraction_read() if self._stream else None

    def includes(self, path: Path) -> bool:
        """Whether writing to the path would change this source, by any name or link."""
        if self._stream is None:
            return path.resolve().is_relative_to(Path(self.name).resolve())
        status = self._stream.status
        return status is not None and path.exists() and os.path.samestat(status, path.stat())

    def __iter__(self) -> Iterator[Record]:
        return self._records

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def _checked_records(self) -> Iterator[Record]:
        skip_bad = self._request.options.skip_bad
        with naming_faults(self.name):
            for record in self._reading.records:
                if record.problem and not skip_bad:
                    raise SourceError(f"{record.place}: {record.problem} (--skip-bad passes over such records)")
                yield record

    def _read(self, stream: Stream) -> Reading:
        request = self._request
        asked = request.options.format
        found = format_of_bytes(stream)
        if found in ("zip", "tar") and asked != "xlsx":
            return self._read_archive(stream, found)
        match asked or found:
            case "xlsx":
                return read_workbook(stream, request)
            case "parquet":
                return read_parquet(stream, request)
            case "eml" | "mbox" as format:
                return read_mail(stream, request, format)
            case "folder":
                raise request.refusal("not a folder or an archive; leave out --format")

        self._text = text = Text(stream.chunks(), request.options.encoding)
        if request.labelled and text.head_is_all and not text.head.strip():
            raise request.refusal("it is empty")
        match asked or _format_of_text(stream, text, request):
            case "json" | "jsonl" as notation:
                return read_json(text, request, notation)
            case "fasttext":
                return read_fasttext(text, request)
            case "labels" | "list" as listing:
                return read_listing(stream, text, request, listing)
            case "lines":
                return read_lines(text, request)
            case _:
                return read_delimited(text, request)

    def _read_archive(self, stream: Stream, format: str) -> Reading:
        walk = zip_walk(stream) if format == "zip" else tar_walk(stream)
        layout = Layout((path for path, _ in walk()), self._request)
        # A table is often downloaded as a zip of one file.
        if layout.only_table and stream is self._stream:
            members = walk()
            member = next(opener for path, opener in members if path == layout.only_table)(stream.resources)
            if SUFFIXES[member.suffix] not in ("labels", "list"):
                stream.resources.callback(lambda: members)  # A tar stays open only as long as its listing does.
                return self._read(member)
        return read_tree(walk, layout, self._request, format)


def open_source(
    path: str | os.PathLike[str],
    options: ReadOptions = ReadOptions(),  # noqa: B008 - it is frozen
    *,
    labelled: bool = True,
) -> Source:
    """Open a file, a folder or "-" for stdin. With `labelled=False` labels are optional, and every row is yielded."""
    check_encoding(options.encoding)
    if options.format not in (None, *FORMATS):
        raise SourceError(f"unknown format {options.format!r}; --format takes {', '.join(FORMATS)}")
    return Source(os.fspath(path), options, labelled)


def _format_of_text(stream: Stream, text: Text, request: Request) -> str:
    named = SUFFIXES.get(stream.suffix)
    if not text.head:
        return "lines"
    if request.options.delimiter:
        return "csv"
    if named in ("json", "jsonl", "labels", "list"):
        return named
    if found := format_of_lines(text):
        return found
    if named:
        return "csv"
    return format_of_listing(stream, text) or ("csv" if is_delimited(text, request) else "lines")
