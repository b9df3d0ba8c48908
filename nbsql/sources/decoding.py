"""Bytes into text."""

import codecs
import itertools
from collections.abc import Iterable, Iterator

lazy import chardet

from nbsql.errors import SourceError
from nbsql.sources.cleaning import OVERLONG_LINE, UNDECODABLE, unify_line_ends
from nbsql.sources.faults import Malformed
from nbsql.sources.streams import CHUNK_BYTES, RECORD_BYTES

codecs.register_error("nbsql.mark", lambda error: (UNDECODABLE, error.end))

BINARY = "a binary file, not text; save it as plain text first"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# What Windows, macOS and spreadsheets save. Rarer ones would win short texts by chance, so they need --encoding.
_USUAL_ENCODINGS = """
    utf-8 utf-16-le utf-16-be utf-32-le utf-32-be latin-1 mac-roman cp850 cp866 koi8-r koi8-u
    cp874 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp932 euc-jp cp949 gb18030 big5
"""
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\b\t\n\v\f\r\x1b"))


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError, ValueError:
        raise SourceError(f"unknown encoding {encoding!r}; --encoding takes names such as utf-8 and cp1252") from None


def detect_encoding(sample: bytes) -> str | None:
    """None means binary. chardet takes 100 ms to load, so it is asked only about what is not UTF-8."""
    if not _has_many_controls(sample):
        # UTF-8 with a stray byte is still UTF-8: any other reading would garble every accent to save one.
        text = sample.decode("utf-8", "ignore")
        if len(sample) - len(text.encode()) <= len(text) - len(text.encode("ascii", "ignore")):
            return "utf-8"
        # Only these lines hold evidence, and a stray NUL would pass for UTF-16.
        sample = b"\n".join(line for line in sample.replace(b"\0", b" ").splitlines() if not line.isascii())
    return chardet.detect(sample, include_encodings=_USUAL_ENCODINGS.split(), prefer_superset=True, compat_names=False)[
        "encoding"
    ]


def _has_many_controls(sample: bytes) -> bool:
    """Too many for text in an 8-bit encoding. NULs get more room, since exports pad with them."""
    controls = len(sample) - len(sample.translate(None, _CONTROL_BYTES))
    return controls > len(sample) / 5 or (controls > 3 and controls - sample.count(0) > 3 + len(sample) / 20)


class Text:
    """A stream's text, in chunks or in lines, with every line end a newline."""

    def __init__(self, chunks: Iterable[bytes], encoding: str | None) -> None:
        self.encoding = "utf-8"
        rest = _unify_chunks(self._decode(iter(chunks), encoding))
        self.head = next(rest, "").lstrip("\ufeff")
        following = next(rest, None)
        self.head_is_all = following is None
        self.chunks = itertools.chain([self.head, following or ""], rest)
        # These two are often pure ASCII, but their words are not there to read.
        if self.head.startswith(("%PDF-", "{\\rtf")) or _has_many_controls(self.head.encode(errors="replace")):
            raise Malformed(BINARY)

    def _decode(self, chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
        chunk = next(chunks, b"")
        encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if chunk.startswith(mark)), encoding)
        if encoding is None:
            # ASCII says nothing about the encoding, so the choice waits for the first chunk that does.
            if not _has_many_controls(chunk):
                while chunk and chunk.isascii():
                    yield chunk.decode("ascii")
                    chunk = next(chunks, b"")
            chunk += next(chunks, b"")
            if (encoding := detect_encoding(chunk)) is None:
                raise Malformed(BINARY)
        self.encoding = encoding
        decoder = codecs.getincrementaldecoder(encoding)("nbsql.mark")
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
