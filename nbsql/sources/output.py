"""Write a source's rows again, each with its prediction."""

import csv
import datetime
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

lazy import xlsxwriter

from nbsql.errors import SourceError
from nbsql.sources.cleaning import clean_text
from nbsql.sources.faults import Malformed, naming_faults
from nbsql.sources.records import Record
from nbsql.sources.source import Source
from nbsql.sources.tables.cells import TypedCell, to_cell
from nbsql.sources.tables.formulas import guarded
from nbsql.sources.tables.names import PREDICTION_COLUMNS

type WriteRow = Callable[[Sequence[str], str | None, float | None], None]
type Writer = Callable[[Path, Source], AbstractContextManager[WriteRow]]

_EXCEL_DIGITS = 15


class Output:
    def __init__(self, name: str, write_row: WriteRow) -> None:
        self._name = name
        self._write_row = write_row

    def write(self, record: Record, label: str | None, probability: float | None) -> None:
        with naming_faults(f"cannot write {record.place} to {self._name}"):
            self._write_row(record.cells, label, probability)


@contextmanager
def open_output(path: str | os.PathLike[str], source: Source) -> Iterator[Output]:
    """The extension picks the format. The file appears, or is replaced, only when the block ends without an error."""
    name = os.fspath(path)
    if not (writer := _WRITERS.get(Path(name).suffix.lower())):
        raise SourceError(f"{name}: cannot tell which format to write; end the name with one of {', '.join(_WRITERS)}")
    with ExitStack() as resources:
        with naming_faults(f"cannot write {name}"):
            target = Path(name).resolve()
            if source.includes(target):
                raise Malformed("that would change the input; give --output another path")
            if target.exists() and not target.is_file():
                raise Malformed("it is not an ordinary file; give --output another path")
            scratch = resources.enter_context(tempfile.TemporaryDirectory(prefix=".nbsql-", dir=target.parent))
            draft = Path(scratch, "draft")
            writing = ExitStack()
            write_row = writing.enter_context(writer(draft, source))
        try:
            yield Output(name, write_row)
        except BaseException:
            # On a full disk closing fails too, and the first error is the one to report.
            with suppress(Exception):
                writing.close()
            raise
        with naming_faults(f"cannot write {name}"):
            writing.close()
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def _headings(source: Source) -> list[str]:
    """The input's names. Those of an earlier prediction make way for the new one."""
    return [f"input_{name}" if name in PREDICTION_COLUMNS else clean_text(name) for name in source.columns]


def _fitted(cells: Sequence[str], headings: list[str]) -> list[str]:
    if any(cells[len(headings) :]):
        raise Malformed("it has a column that the first records lack; write a .jsonl file instead")
    return [*cells[: len(headings)], *[""] * (len(headings) - len(cells))]


@contextmanager
def _delimited_writer(delimiter: str, path: Path, source: Source) -> Iterator[WriteRow]:
    headings = _headings(source)
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, delimiter=delimiter)
        rows.writerow(map(_csv_cell, [*headings, *PREDICTION_COLUMNS]))
        yield lambda cells, label, probability: rows.writerow(
            [*map(_csv_cell, _fitted(cells, headings)), _csv_cell(label or ""), probability]
        )


def _csv_cell(cell: str) -> str:
    return guarded(clean_text(cell))


@contextmanager
def _json_lines_writer(path: Path, source: Source) -> Iterator[WriteRow]:
    keys: list[str] = []

    def write_row(cells: Sequence[str], label: str | None, probability: float | None) -> None:
        if len(keys) < len(source.columns):
            for number, name in list(enumerate(_headings(source), 1))[len(keys) :]:
                keys.append(name if name and name not in keys else f"{name or 'column'}_{number}")
        values = (cell.value if isinstance(cell, TypedCell) else cell for cell in cells)
        row = dict(zip(keys, values, strict=False)) | dict(zip(PREDICTION_COLUMNS, (label, probability), strict=True))
        file.write(clean_text(json.dumps(row, ensure_ascii=False, default=str)) + "\n")

    with path.open("w", encoding="utf-8", newline="") as file:
        yield write_row


@contextmanager
def _workbook_writer(path: Path, source: Source) -> Iterator[WriteRow]:
    headings = _headings(source)
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True, "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        day, moment = (workbook.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        row = 0

        def write_cells(cells: list[str]) -> None:
            nonlocal row
            # XlsxWriter cuts what does not fit, and says so only in the status that it returns.
            if row >= sheet.xls_rowmax:
                raise Malformed(f"a sheet holds {sheet.xls_rowmax:,} rows at most; write a .csv or .jsonl file instead")
            for column, cell in enumerate(cells):
                match cell.value if isinstance(cell, TypedCell) else cell:
                    case bool(truth):
                        status = sheet.write_boolean(row, column, truth)
                    case int(number) | float(number) if abs(number) < 10**_EXCEL_DIGITS:
                        status = sheet.write_number(row, column, number)
                    case datetime.date() as date if date.year > 1900:
                        form = moment if isinstance(date, datetime.datetime) else day
                        status = sheet.write_datetime(row, column, date, form)
                    case _:
                        status = sheet.write_string(row, column, clean_text(cell)) if cell else 0
                if status:
                    raise Malformed(
                        f"a sheet holds {sheet.xls_strmax:,} characters a cell and {sheet.xls_colmax:,} columns "
                        "at most; write a .csv or .jsonl file instead"
                    )
            row += 1

        write_cells([*headings, *PREDICTION_COLUMNS])
        yield lambda cells, label, probability: write_cells(
            [*_fitted(cells, headings), label or "", to_cell(probability)]
        )


@contextmanager
def _labels_writer(path: Path, source: Source) -> Iterator[WriteRow]:
    if list(source.columns[:1]) != ["path"]:
        raise Malformed("a .labels file lists paths, and the input has none; write a .csv file instead")

    def write_row(cells: Sequence[str], label: str | None, probability: float | None) -> None:
        line = f"{cells[0]} {label}" if label and cells[0] else cells[0]
        if "\n" in line:
            raise Malformed("its path or label holds a line break; write a .csv file instead")
        file.write(line + "\n")

    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield write_row


_WRITERS: dict[str, Writer] = {
    ".csv": partial(_delimited_writer, ","),
    ".tsv": partial(_delimited_writer, "\t"),
    ".xlsx": _workbook_writer,
    ".jsonl": _json_lines_writer,
    ".ndjson": _json_lines_writer,
    ".labels": _labels_writer,
}
