"""Rows into records: the part that CSV, spreadsheets, JSON and Parquet share."""

import itertools
from collections.abc import Iterator

from nbsql.sources.faults import Malformed
from nbsql.sources.records import Reading, Record, Request, bad_record, make_record
from nbsql.sources.tables.cells import TypedCell, items_of
from nbsql.sources.tables.columns import Columns
from nbsql.sources.tables.header import find_start

type Row = tuple[int, list[str] | Malformed]
"""A line or row number, and its cells. No cells at all is padding, which at the table's end is not a row."""

_SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 4 * 2**20


class Table:
    """Without `names` it looks for a header. `names` may grow as the rows are read, as JSON's keys do.

    In a sheet every cell knows its column, so one beyond the header starts a new column, and is no sign of damage.
    """

    def __init__(
        self,
        rows: Iterator[Row],
        request: Request,
        unit: str,
        names: list[str] | None = None,
        *,
        is_sheet: bool = False,
    ) -> None:
        self._is_sheet = is_sheet
        self._request = request
        self._prefix = f"{request.name}, {unit} "
        self._header: list[str] | None = None
        self._notes: list[str] = []
        self.last_number = 0
        sample = _take_sample(rows)
        cells = [[] if isinstance(row, Malformed) else row for _, row in sample]
        if not any(names or map(_is_filled, cells)):
            for number, row in sample:
                if isinstance(row, Malformed):
                    raise request.refusal(f"{unit} {number}: {row}")
            raise request.refusal("there are no rows in it")

        if names is None:
            start, has_header = find_start(cells, request)
            if skipped := sum(map(_is_filled, cells[:start])):
                self._notes.append(f"{skipped} title {unit}{'s' * (skipped > 1)} passed over")
            if has_header:
                self._header = cells[start]
                names = [name.replace("\ufeff", "").strip() for name in self._header]
            else:
                self._notes.append("no header")
                widths = [len(row) for row in cells[start:] if row]
                names = [""] * max(sorted(set(widths)), key=widths.count)
            first = start + has_header
            # A row that could not be split is never taken for a title.
            sample = [row for index, row in enumerate(sample) if index >= first or isinstance(row[1], Malformed)]
            cells = cells[first:]
            if is_sheet:
                _widen(names, max(map(len, cells), default=0))
        self.names = names
        self._columns = Columns(names, [row for row in cells if _is_filled(row) and row != self._header], request)
        self._rows = itertools.chain(sample, rows)

    def reading(self, format: str, title: str, *form: str) -> Reading:
        names, roles = self.names, self._columns.describe()
        if not any(names):
            names[:] = (f"column_{number}" for number in range(1, len(names) + 1))
        # Only in delimited text does a short row mean damage; elsewhere it is values left out.
        records = self._records(short_rows_are_bad=format in ("csv", "tsv"))
        return Reading(format, title, names, records, ", ".join([*form, *self._notes]), roles)

    def _records(self, *, short_rows_are_bad: bool) -> Iterator[Record]:
        labelled, names = self._request.labelled, self.names
        text_at, label_at, key_at = self._columns.text, self._columns.label, self._columns.key
        needed = 1 + max(*text_at, key_at or 0, (label_at or 0) if labelled else 0) if short_rows_are_bad else 0
        padding = range(0)
        for number, cells in self._rows:
            self.last_number = number
            if not cells:
                padding = range(padding.start if padding else number, number + 1)
                continue
            if padding and not labelled:
                yield from (make_record(f"{self._prefix}{blank}", [""] * len(names), "") for blank in padding)
            padding = range(0)

            place = f"{self._prefix}{number}"
            if isinstance(cells, Malformed):
                yield bad_record(place, [""] * len(names), cells)
                continue
            if labelled and (not _is_filled(cells) or self._repeats_header(cells)):
                continue
            if len(cells) != len(names):
                if self._is_sheet and not labelled:
                    _widen(names, len(cells))
                found = len(cells)
                is_long = not self._is_sheet and _is_filled(cells[len(names) :])
                is_bad = is_long or (found < needed and _is_filled(cells))
                cells = (cells + [""] * len(names))[: len(names)]
                if is_bad:
                    yield bad_record(place, cells, _wrong_width(found, len(names)))
                    continue

            label = "" if label_at is None else cells[label_at]
            if type(label) is TypedCell:
                label, *others = items_of(label) or [""]
                if others and labelled:
                    yield bad_record(place, cells, "has several labels, and a document takes one")
                    continue
            text = cells[text_at[0]]
            if len(text_at) > 1 or type(text) is TypedCell:
                text = "\n".join(part for index in text_at for part in items_of(cells[index]) if part)
            yield make_record(place, cells, text, label, None if key_at is None else cells[key_at])

    def _repeats_header(self, cells: list[str]) -> bool:
        """Files joined with `cat` bring their headers, and their byte-order marks, along."""
        header = self._header
        return header is not None and cells[-1] == header[-1] and [cells[0].lstrip("\ufeff"), *cells[1:]] == header


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _widen(names: list[str], width: int) -> None:
    names += [""] * (width - len(names))


def _wrong_width(found: int, expected: int) -> str:
    return (
        f"has {found} cell{'s' * (found != 1)} where the table has {expected}; put text that holds the separator "
        "or a line break in double quotes, or pass --delimiter"
    )


def _take_sample(rows: Iterator[Row]) -> list[Row]:
    sample: list[Row] = []
    characters = 0
    for row in rows:
        if not sample and not row[1]:
            continue
        sample.append(row)
        characters += _SAMPLE_CHARACTERS // 50 if isinstance(row[1], Malformed) else sum(map(len, row[1]))
        if len(sample) >= _SAMPLE_ROWS or (characters >= _SAMPLE_CHARACTERS and len(sample) > 2):
            break
    return sample
