"""Find a table's separator by trying each one. csv.Sniffer cannot say "this is prose" or "these quotes are text"."""

import itertools
import re
from collections import Counter

from nbsql.sources.tables.splitting import NO_DELIMITER, Dialect, split_rows
lazy from nbsql.sources.tables.names import count_names

# In order of preference: a separator that is rare in prose is the less likely to fit by chance.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars"}
_TRIAL_ROWS = 500
_HEADER_ROWS = 30


class Trial:
    """How well one separator fits the first lines of a file."""

    def __init__(self, lines: list[str], delimiter: str, wanted: frozenset[str] = frozenset()) -> None:
        self.dialect = dialect = Dialect(delimiter)
        self._split(lines)
        later_cells = [cell for row in self._rows for cell in row[1:] if cell]
        self._spaced_share = sum(cell[0] == " " for cell in later_cells) / max(len(later_cells), 1)
        if self._spaced_share > 0.4 and delimiter != "\t":
            dialect.is_spaced = True
            self._split(lines)
        if any('\\"' in line for line in lines):
            self._try_backslashes(lines)

        rows = self._rows
        widths = Counter(len(row) for row in rows)
        dialect.width = max(widths, key=lambda width: (widths[width] * (1 + (width > 1)), -width), default=1)
        self._names = 0
        if dialect.width > 1:
            self._names, header = max(
                ((count_names(row, wanted), row) for row in rows[:_HEADER_ROWS] if len(row) > 1 and _is_terse(row)),
                key=lambda candidate: candidate[0],
                default=(0, []),
            )
            if self._names >= 2:
                dialect.width = len(header)
        # Titles above the first full row do not count against the separator.
        titles = next((index for index, row in enumerate(rows[:_HEADER_ROWS]) if len(row) == dialect.width), 0)
        self._full = [row for row in rows if len(row) == dialect.width and sum(map(bool, row)) > 1]
        self._share = widths[dialect.width] / max(len(rows) + self._failures - titles * bool(self._names), 1)

        values = Counter(cell for row in self._full for cell in row if 0 < len(cell.strip()) <= 40)
        dialect.repeated_values = frozenset(value for value, count in values.items() if count > 1 or len(rows) < 20)
        self._has_labels = any(
            len(set(column)) <= len(column) / 2 and all(0 < len(cell) <= 40 for cell in column)
            for column in zip(*self._full, strict=True)
        )
        dialect.has_literal_quotes = delimiter == "\t" and _quotes_are_literal(lines)

    def _split(self, lines: list[str]) -> None:
        rows = [row for _, row in itertools.islice(split_rows(iter(lines), self.dialect), _TRIAL_ROWS)]
        self._rows = [row for row in rows if isinstance(row, list) and any(map(str.strip, row))]
        self._failures = sum(not isinstance(row, list) for row in rows)

    def _try_backslashes(self, lines: list[str]) -> None:
        """MySQL and Spark write a quote inside a cell as backslash, quote."""
        failures = self._failures
        self.dialect.escape = "\\"
        self._split(lines)
        if self._failures >= failures:
            self.dialect.escape = None
            self._split(lines)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        # Punctuation in prose is followed by a space.
        fit = self._share - 0.2 * self._spaced_share + 0.1 * self._has_labels + 0.1 * bool(self._names)
        return self.dialect.width > 1, self._names >= 2, fit

    @property
    def is_regular(self) -> bool:
        """Nearly every row has the same number of cells, and several of them filled."""
        return self._share >= 0.9 and len(self._full) >= max(1, len(self._rows) / 2)

    @property
    def could_be_table(self) -> bool:
        """Rather than one column, in a file whose name says that it is a table."""
        is_prose = self.dialect.is_spaced and not self._has_labels
        return self.is_likely_table or (self.dialect.width > 1 and self._share > 0.5 and not is_prose)

    @property
    def is_likely_table(self) -> bool:
        """Rather than one text a line."""
        if self._names and self._share >= (0.5 if self._names >= 2 else 0.9) and not self.dialect.is_spaced:
            return True
        is_beyond_chance = self.dialect.delimiter == "\t" or (len(self._full) >= 3 and not self.dialect.is_spaced)
        return self.is_regular and (self._names >= 2 or is_beyond_chance)

    @property
    def is_plainly_table(self) -> bool:
        """Rather than one document, which may have a table below its opening words."""
        if not self._full or self._full[0] is not self._rows[0]:
            return False
        if self._names >= 2:
            return self.is_regular and len(self._full) >= 2
        return self.is_likely_table and self._has_labels and len(self._full) >= 6


def best_trial(lines: list[str], wanted: frozenset[str] = frozenset()) -> Trial:
    text = "".join(lines)
    trials = [Trial(lines, delimiter, wanted) for delimiter in DELIMITERS if delimiter in text]
    return max(trials, key=lambda trial: trial.rank, default=None) or Trial(lines, NO_DELIMITER)


def _is_terse(row: list[str]) -> bool:
    return sum(len(cell) > 40 for cell in row) <= len(row) // 3


def _quotes_are_literal(lines: list[str]) -> bool:
    """A program that quotes cells never leaves a quote in an unquoted one."""
    cells = [cell for line in lines if '"' in line and "\t" in line for cell in line.split("\t") if '"' in cell]
    quoted = sum(bool(re.fullmatch(r'"(?:[^"]|"")*+"', cell)) for cell in cells)
    bare = sum(cell[0] != '"' and '"' in cell.replace('""', "").removesuffix('"') for cell in cells)
    return bare > quoted
