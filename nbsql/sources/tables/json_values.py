"""Stream the values of a JSON Lines file or a JSON array, each with its line."""

import json
import re
from collections.abc import Iterator

from nbsql.sources.cleaning import OVERLONG_LINE
from nbsql.sources.decoding import Text
from nbsql.sources.faults import TOO_LARGE, Malformed
from nbsql.sources.streams import RECORD_BYTES

BLANK_LINE = object()

# Not strict: a raw tab or NUL inside a string is harmless.
_DECODER = json.JSONDecoder(strict=False)
_NOT_SPACE = re.compile(r"\S")


def parse_line(line: str) -> object:
    """The line's value, BLANK_LINE or a Malformed."""
    if not line or line.isspace():
        return BLANK_LINE
    if line == OVERLONG_LINE:
        return Malformed(TOO_LARGE)
    try:
        return _DECODER.decode(line.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        return Malformed(_describe(error))


def is_one_value_a_line(text: Text) -> bool:
    lines = [line for line in text.head_lines() if line.strip()][:20]
    if len(lines) < 2 or lines[0].strip() in ("[", "{"):
        return False
    return sum(not isinstance(parse_line(line), Malformed) for line in lines) >= len(lines) / 2 or (
        lines[0].startswith("{") and lines[1].startswith("{")
    )


def line_values(text: Text) -> Iterator[tuple[int, object]]:
    return enumerate(map(parse_line, text.lines()), 1)


def document_values(text: Text) -> Iterator[tuple[int, object]]:
    """The items of each top-level array, and any other top-level value itself."""
    cursor = _Cursor(text.chunks)
    while character := cursor.peek():
        if character != "[":
            yield cursor.line, cursor.take_value()
            continue
        cursor.skip()
        while cursor.peek() != "]":
            yield cursor.line, cursor.take_value()
            if cursor.peek() == ",":
                cursor.skip()
            elif cursor.peek() != "]":
                raise Malformed(f"line {cursor.line}: not valid JSON (expecting ',' or ']'); is it cut short?")
        cursor.skip()


class _Cursor:
    """A window that slides over the text, so that the json module can parse one value at a time."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._window = ""
        self._position = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while not (found := _NOT_SPACE.search(self._window, self._position)):
            self._move_to(len(self._window))
            if not self._widen():
                return ""
        self._move_to(found.start())
        return found[0]

    def skip(self) -> None:
        self._position += 1

    def take_value(self) -> object:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._position)
            except (ValueError, RecursionError) as error:
                at = getattr(error, "pos", self._position)
                line = self.line + self._window.count("\n", self._position, at)
                is_cut = len(self._window) - at < 16 or "Unterminated" in str(error)
                if is_cut and len(self._window) - self._position > RECORD_BYTES:
                    raise Malformed(f"line {self.line}: {TOO_LARGE}; save the records as JSON Lines") from None
                if not (is_cut and self._widen()):
                    raise Malformed(f"line {line}: {_describe(error)}") from None
            else:
                # A number at the window's edge may go on.
                if len(self._window) - end > 2 or not self._widen():
                    self._move_to(end)
                    return value

    def _move_to(self, position: int) -> None:
        self.line += self._window.count("\n", self._position, position)
        self._position = position

    def _widen(self) -> bool:
        """Double the unread text, so that a long value is parsed only a few times."""
        unread = len(self._window) - self._position
        more, size = [], 0
        for chunk in self._chunks:
            more.append(chunk)
            if (size := size + len(chunk)) > min(unread, RECORD_BYTES - unread):
                break
        if size:
            self._window, self._position = "".join([self._window[self._position :], *more]), 0
        return size > 0


def _describe(error: Exception) -> str:
    cause = error.msg.removesuffix(" at").lower() if isinstance(error, json.JSONDecodeError) else "too deep or too long"
    return f"not valid JSON ({cause}); correct it"
