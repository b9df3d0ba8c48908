"""A stream of bytes as text, in chunks or in lines."""

import codecs
import itertools
import string
from collections.abc import Iterable, Iterator

lazy import chardet

from nbsql.errors import SourceError
from nbsql.sources.cleaning import OVERLONG_LINE, UNDECODABLE, unify_line_ends
from nbsql.sources.faults import BINARY, Malformed
from nbsql.sources.streams import CHUNK_BYTES, RECORD_BYTES

MARK_ERRORS = "nbsql.mark"
codecs.register_error(MARK_ERRORS, lambda error: (UNDECODABLE, error.end))

# Rarer ones would win short texts by chance, so they need --encoding.
_USUAL_ENCODINGS = """
    utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 latin-1 iso8859-2 iso8859-5 mac-roman cp850 cp866 koi8-r koi8-u
    cp874 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp932 euc-jp cp949 gb18030 big5
"""
_PLAIN_ASCII = string.printable.encode()
_CONTEXT_BYTES = 200
_SAMPLE_BYTES = 32_768


def encoding_of(content: bytes) -> str | None:
    """None if it is not text. The sample starts a little before the first byte that can tell."""
    start = max(len(content) - len(content.lstrip(_PLAIN_ASCII)) - _CONTEXT_BYTES, 0)
    return chardet.detect(
        content[start:],
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_USUAL_ENCODINGS.split(),
        prefer_superset=True,
        compat_names=False,
    )["encoding"]


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError, ValueError:
        raise SourceError(f"unknown encoding {encoding!r}; --encoding takes names such as utf-8 and cp1252") from None


class Text:
    """Every line end is a newline."""

    def __init__(self, chunks: Iterable[bytes], encoding: str | None) -> None:
        self.encoding = "utf-8"
        rest = _unify_chunks(self._decode(iter(chunks), encoding))
        self.head = next(rest, "").lstrip("\ufeff")
        following = next(rest, None)
        self.head_is_all = following is None
        self.chunks = itertools.chain([self.head, following or ""], rest)
        # These two are often pure ASCII, but their words are not there to read.
        if self.head.startswith(("%PDF-", "{\\rtf")):
            raise Malformed(BINARY)

    def _decode(self, chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
        for chunk in chunks:
            # ASCII reads the same in every encoding, so the choice waits for the first chunk that needs it.
            if encoding is None and chunk.isascii() and b"\0" not in chunk:
                yield chunk.decode()
                continue
            sample = chunk + next(chunks, b"")
            if not (encoding := encoding or encoding_of(sample)):
                raise Malformed(BINARY)
            self.encoding = encoding
            yield from codecs.iterdecode(itertools.chain([sample], chunks), encoding, MARK_ERRORS)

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
