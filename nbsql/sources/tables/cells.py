"""Typed values from spreadsheets, JSON and Parquet, as the text that a person would have typed."""

import datetime
import json
import math

from nbsql.sources.decoding import MARK_ERRORS


class TypedCell(str):
    """Text that remembers the value it was made from, so that a number is written back as a number."""

    value: object


def to_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors=MARK_ERRORS)
    if isinstance(value, float):
        # Spreadsheets keep every number as a float, and pandas writes a missing value as NaN.
        value = None if not math.isfinite(value) else int(value) if value.is_integer() else value
    match value:
        case None:
            cell = TypedCell()
        case bool() | list() | dict():
            cell = TypedCell(json.dumps(value, ensure_ascii=False, default=str))
        case datetime.datetime():
            cell = TypedCell(value.isoformat(" "))
        case _:
            cell = TypedCell(value)
    cell.value = value
    return cell


def items_of(cell: str) -> list[str]:
    """The members of a cell that was a list; any other cell is its own one member."""
    if isinstance(cell, TypedCell) and isinstance(cell.value, list):
        return [to_cell(item) for item in cell.value]
    return [cell]
