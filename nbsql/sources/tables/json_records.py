"""JSON Lines and JSON arrays, as tables whose columns are the objects' keys."""

import itertools
from collections.abc import Iterator, Mapping

from nbsql.sources.decoding import Text
from nbsql.sources.faults import Malformed
from nbsql.sources.records import Reading, Request
from nbsql.sources.tables.cells import to_cell
from nbsql.sources.tables.json_values import BLANK_LINE, document_values, is_one_value_a_line, line_values
from nbsql.sources.tables.names import TEXT, fold
from nbsql.sources.tables.table import Row, Table

_MOST_KEYS = 2000
_MOST_NESTING = 3


def read_json(text: Text, request: Request, format: str) -> Reading:
    # The name settles it where the first line is the only one, or too long to try.
    by_line = is_one_value_a_line(text) or (
        format == "jsonl" and text.head.startswith('{"') and len(text.head_lines()) == 1
    )
    values = line_values(text) if by_line else document_values(text)
    start = list(itertools.islice(values, 2))
    unit = "line"
    if len(start) == 1 and (wrapped := _wrapped_records(start[0][1], request)):
        start, unit = list(enumerate(wrapped, 1)), "record"
    values = itertools.chain(start, values)
    if unit == "line" and not by_line and len(start) == 2 and start[0][0] == start[1][0]:
        # In a file that is all one line, the line is no help.
        values, unit = enumerate((value for _, value in values), 1), "record"

    if start and isinstance(start[0][1], list):
        table = Table(_array_rows(values), request, unit)
    else:
        keys = _Keys()
        table = Table(((number, keys.row(value)) for number, value in values), request, unit, keys.names)
    kind, title = ("jsonl", "JSON Lines") if by_line else ("json", "JSON")
    return table.reading(kind, title)


def _wrapped_records(value: object, request: Request) -> list[object]:
    """The records of {"data": [...]}, as web services send them, or of {"text": [...]}, as data frames do."""
    if not isinstance(value, dict) or any(TEXT.is_name(key) and isinstance(value[key], str) for key in value):
        return []
    lists = {key: item for key, item in value.items() if item and isinstance(item, list) and isinstance(item[0], dict)}
    if len(lists) > 1:
        raise request.refusal(f"holds several lists of records ({', '.join(map(repr, lists))}); save one on its own")
    if lists:
        return next(iter(lists.values()))
    columns = [
        list(item.values()) if isinstance(item, dict) and all(map(str.isdecimal, item)) else item
        for item in value.values()
    ]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return []


def _array_rows(values: Iterator[tuple[int, object]]) -> Iterator[Row]:
    for number, value in values:
        if isinstance(value, list):
            yield number, [to_cell(item) for item in value]
        elif value is BLANK_LINE:
            yield number, []
        else:
            yield number, value if isinstance(value, Malformed) else Malformed("not a JSON array, as the others are")


class _Keys:
    """The columns met so far. A nested object's keys are joined with dots."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._indexes: dict[str, int] = {}
        self._are_bare_texts = False

    def row(self, value: object) -> list[str] | Malformed:
        if not isinstance(value, dict):
            if isinstance(value, Malformed):
                return value
            if value is BLANK_LINE:
                return []
            if value is None:
                return [""]
            self._are_bare_texts |= not self.names
            if not (isinstance(value, str) and self._are_bare_texts):
                return Malformed('not a JSON object; a record looks like {"text": "...", "label": "..."}')
            value = {"text": value}
        fields = _flatten(value) if dict in map(type, value.values()) else value
        for name in fields:
            if name not in self._indexes:
                if len(self._indexes) >= _MOST_KEYS:
                    return Malformed(f"the records have more than {_MOST_KEYS:,} different keys, which is the limit")
                self._add(name, fields)
        cells = [""] * max(len(self.names), 1)
        for name, item in fields.items():
            cells[self._indexes[name]] = item if type(item) is str else to_cell(item)
        return cells

    def _add(self, name: str, fields: Mapping[str, object]) -> None:
        """A key that one record spells in another letter case is the same column."""
        folded = fold(name)
        same = (index for index, known in enumerate(self.names) if known not in fields and fold(known) == folded)
        self._indexes[name] = next(same, len(self.names))
        if self._indexes[name] == len(self.names):
            self.names.append(name)


def _flatten(fields: Mapping[str, object], prefix: str = "", depth: int = 1) -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in fields.items():
        if isinstance(value, dict) and value and depth < _MOST_NESTING:
            flat |= _flatten(value, f"{prefix}{name}.", depth + 1)
        else:
            flat[prefix + name] = value
    return flat
