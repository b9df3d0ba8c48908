"""A workbook's sheets as rows of values.

openpyxl streams a sheet and knows its number formats, but reads only ordinary .xlsx. calamine reads every other kind.
"""

import datetime
import itertools
import pickle
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any

import openpyxl  # type: ignore[import-untyped]

from nbsql.sources.faults import Malformed

WORKBOOK_BYTES = 2**30

_LOADER = Path(__file__).with_name("sheet_loader.py")

# Controls, surrogates and the underscore. openpyxl's unescape() would also change a typed "Due_x0020_Date".
_ESCAPED = re.compile("_x(00[01][0-9A-F]|D[89A-F][0-9A-F]{2}|005F)_")
_ZERO_PADDED = re.compile("00+")
_PERCENTAGE = re.compile(r"[#0,.]+%")


@dataclass
class Sheet:
    name: str
    is_visible: bool
    height: int | None
    """As the file states it, which may be wrong."""
    rows: Callable[[], Iterator[Sequence[object]]]
    """From cell A1, afresh on each call."""


def open_sheets(file: IO[bytes]) -> list[Sheet]:
    # Its warnings are about what would be lost on saving.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    with suppress(Exception):  # It has no one class for a file that it cannot read.
        if sheets := openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets:
            return [
                Sheet(sheet.title, sheet.sheet_state == "visible", sheet.max_row, partial(_streamed_rows, sheet, file))
                for sheet in sheets
            ]
    return _loaded_sheets(file)


def _streamed_rows(sheet: Any, file: IO[bytes]) -> Iterator[Sequence[object]]:
    # Otherwise rows are cut, or padded, to the size that the file states.
    sheet.reset_dimensions()
    count = 0
    try:
        for row in sheet.iter_rows():
            yield [_as_typed(cell) for cell in row]
            count += 1
    except TypeError, ValueError:
        # openpyxl also validates views, filters and margins, and rejects some that spreadsheets accept.
        loaded = next(other for other in _loaded_sheets(file) if other.name == sheet.title)
        yield from itertools.islice(loaded.rows(), count, None)


def _as_typed(cell: Any) -> object:
    match cell.value:
        case str(text):
            return "" if cell.data_type == "e" else _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), text)
        case datetime.datetime() as moment if moment.time() == datetime.time():
            return moment.date()
        case int(number) | float(number) if cell.data_type == "n":
            if _ZERO_PADDED.fullmatch(cell.number_format) and number.is_integer() and number >= 0:
                return str(int(number)).zfill(len(cell.number_format))
            if _PERCENTAGE.fullmatch(cell.number_format):
                return f"{Decimal(f'{number:.15g}'):%}"
    return cell.value


def _true_suffix(content: bytes) -> str:
    """calamine names the cause of a failure only when a suffix has told it the format."""
    if not content.startswith(b"PK"):
        # An .xlsx file with a password is wrapped in the container of .xls.
        return ".xlsx" if "EncryptedPackage".encode("utf-16-le") in content else ".xls"
    return ".ods" if b"META-INF/manifest.xml" in content else ".xlsb" if b"xl/workbook.bin" in content else ".xlsx"


def _loaded_sheets(file: IO[bytes]) -> list[Sheet]:
    file.seek(0)
    content = file.read()
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "workbook" + _true_suffix(content))
        copy.write_bytes(content)
        command = [sys.executable, "-P", str(_LOADER), str(copy), str(WORKBOOK_BYTES)]
        loading = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if loading.returncode:
        failure = loading.stderr.decode(errors="replace").strip()
        if "PasswordError" in failure:
            raise Malformed("the workbook has a password; save a copy without one")
        if re.search("Cell limit|memory allocation|MemoryError", failure):
            raise Malformed(
                "the workbook needs more than 1 GiB of memory; delete any stray cells far from the table, "
                "or save it as .xlsx"
            )
        raise OSError(failure.rpartition("\n")[2].partition(": ")[2])
    return [
        Sheet(name, is_visible, len(rows), rows.__iter__) for name, is_visible, rows in pickle.loads(loading.stdout)
    ]
