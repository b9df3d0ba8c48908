"""A stream of bytes as text, in chunks or in lines."""

import codecs
import itertools
from collections.abc import Iterable, Iterator

from nbsql.sources.charsets import BINARY, detect_encoding, has_many_controls
from nbsql.sources.cleaning import OVERLONG_LINE, UNDECODABLE, unify_line_ends
from nbsql.sources.faults import Malformed
from nbsql.sources.streams import CHUNK_BYTES, RECORD_BYTES

MARK_ERRORS = "nbsql.mark"
codecs.register_error(MARK_ERRORS, lambda error: (UNDECODABLE, error.end))

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Text:
    """Every line end is a newline. A byte-order mark outranks `encoding`."""

    def __init__(self, chunks: Iterable[bytes], encoding: str | None) -> None:
        self.encoding = "utf-8"
        rest = _unify_chunks(self._decode(iter(chunks), encoding))
        self.head = next(rest, "").lstrip("\ufeff")
        following = next(rest, None)
        self.head_is_all = following is None
        self.chunks = itertools.chain([self.head, following or ""], rest)
        # These two are often pure ASCII, but their words are not there to read.
        if self.head.startswith(("%PDF-", "{\\rtf")) or has_many_controls(self.head.encode(errors="replace")):
            raise Malformed(BINARY)

    def _decode(self, chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
        chunk = next(chunks, b"")
        encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if chunk.startswith(mark)), encoding)
        if encoding is None:
            # ASCII says nothing about the encoding, so the choice waits for the first chunk that does.
            if not has_many_controls(chunk):
                while chunk and chunk.isascii():
                    yield chunk.decode("ascii")
                    chunk = next(chunks, b"")
            chunk += next(chunks, b"")
            encoding = detect_encoding(chunk)
        self.encoding = encoding
        decoder = codecs.getincrementaldecoder(encoding)(MARK_ERRORS)
        yield from map(decoder.decode, itertools.chain([chunk], chunks))
        yield decoder.decode(b"", final=True)

    def head_lines(self, characters: int = CHUNK_BYTES) -> list[str]:
        """The whole lines at the start. They are not consumed."""
        lines = self.head[:characters].split("\n")
        is_cut = len(self.head) > characters or not self.head_is_all
        return lines[:-1] if len(lines) > 1 and (is_cut or not lines[-1]) else lines

    def lines(self) -> Iterator[str]:
        """Lines without their ends. One too long to hold is given as OVERLONG_LINE."""
        parts: list[str] = []
        length = 0
        for chunk in self.chunks:
            first, *others = chunk.split("\n")
            if length <= RECORD_BYTES:
                parts.append(first)
                length += len(first)
                if length > RECORD_BYTES:
                    parts = []
                    yield OVERLONG_LINE
            if others:
                if parts:
                    yield "".join(parts)
                parts = [others.pop()]
                length = len(parts[0])
                yield from others
        if last := "".join(parts):
            yield last


def _unify_chunks(chunks: Iterable[str]) -> Iterator[str]:
    held = ""
    for chunk in chunks:
        # The LF that completes a line end may be in the next chunk.
        text = held + chunk
        end = max(len(text.rstrip("\r")), len(text) - 2)
        held = text[end:]
        if end > 0:
            yield unify_line_ends(text[:end])
    if held:
        yield unify_line_ends(held)
