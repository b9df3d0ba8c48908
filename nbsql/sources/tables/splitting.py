"""Lines into cells. The csv module does the quoting; this notices a quote that was never meant as quoting."""

import csv
from collections import Counter, deque
from collections.abc import Iterator

from nbsql.sources.cleaning import OVERLONG_LINE
from nbsql.sources.faults import TOO_LARGE, Malformed
from nbsql.sources.streams import RECORD_BYTES

# Stands in as the separator of a table with one column. No decoder produces it.
NO_DELIMITER = "\udbfc"

_BAD_QUOTE = 'a double quote here is not closed properly; close it, and write a quote inside a cell as ""'
_MOST_LINES_IN_A_ROW = 200_000


class Dialect:
    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        self.escape: str | None = None
        self.is_spaced = False
        """A space follows each separator."""
        self.has_literal_quotes = False
        self.width = 0
        """The usual number of cells, or 0 while that is unknown."""
        self.repeated_values: frozenset[str] = frozenset()
        """Short values, such as labels, by which a swallowed row can be recognised."""

    def split(self, line: str) -> list[str]:
        cells = line.split(self.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self.is_spaced else cells

    def are_whole_rows(self, lines: list[str]) -> bool:
        """Whether each line is a row in its own right. A comma on every line may be chance; a label too is not."""
        rows = [self.split(line) for line in lines if line]
        if self.width < 2 or any(len(row) != self.width for row in rows):
            return False
        return self.delimiter == "\t" or any(
            all(value in self.repeated_values or (value and count > 1) for value, count in Counter(column).items())
            for column in zip(*rows, strict=True)
        )


def split_rows(lines: Iterator[str], dialect: Dialect, number: int = 1) -> Iterator[tuple[int, list[str] | Malformed]]:
    """Each row with the number of its first line. A line of nothing but separators has no cells."""
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_BYTES // 4 + 1))
    quoting = csv.reader(
        [], delimiter=dialect.delimiter, escapechar=dialect.escape, skipinitialspace=dialect.is_spaced, strict=True
    ).dialect
    padding = dialect.delimiter + " \t\0\x1a"  # Ctrl-Z ends a file from DOS.
    put_back: deque[str] = deque()
    lines_read_twice = 0

    def take() -> str | None:
        return put_back.popleft() if put_back else next(lines, None)

    def continuing(taken: list[str]) -> Iterator[str]:
        yield taken[0] + "\n"
        size = 0
        while size < RECORD_BYTES and len(taken) < _MOST_LINES_IN_A_ROW and (line := take()) is not None:
            taken.append(line)
            size += len(line)
            yield line + "\n"

    while (line := take()) is not None:
        taken = [line]
        cells: list[str] | Malformed
        if not line.strip(padding):
            cells = []
        elif '"' not in line or (dialect.has_literal_quotes and line.count(dialect.delimiter) + 1 == dialect.width):
            cells = Malformed(TOO_LARGE) if line == OVERLONG_LINE else dialect.split(line)
        else:
            try:
                cells = next(csv.reader(continuing(taken), quoting))
                if len(taken) > 1 and dialect.are_whole_rows(taken):
                    raise csv.Error("two stray quotes have swallowed the rows between them")
            except csv.Error as error:
                cells = _without_quoting(taken, dialect, str(error))
                put_back.extendleft(reversed(taken[1:]))
                lines_read_twice += len(taken) - 1
                del taken[1:]
                if lines_read_twice > 10 * (number + _MOST_LINES_IN_A_ROW):
                    raise Malformed(f"from line {number} on, the double quotes do not pair up; correct them") from None
        yield number, cells
        number += len(taken)


def _without_quoting(taken: list[str], dialect: Dialect, error: str) -> list[str] | Malformed:
    """The first line as it stands, where that is safe: in tab-separated files quotes are often just text."""
    cells = dialect.split(taken[0])
    is_closed = len(taken) == 1 and taken[0].count('"') % 2 == 0
    if dialect.delimiter in ("\t", NO_DELIMITER) or (is_closed and len(cells) == dialect.width):
        return cells
    return Malformed(f"{TOO_LARGE}, or {_BAD_QUOTE}" if "field limit" in error else _BAD_QUOTE)
