"""Excel and OpenDocument workbooks: which sheet holds the documents, and its rows as a table."""

import itertools
import zipfile
from collections.abc import Iterator

from nbsql.errors import SourceError
from nbsql.sources.faults import excerpt
from nbsql.sources.records import Reading, Request
from nbsql.sources.streams import Stream, check_expansion
from nbsql.sources.tables.cells import to_cell
from nbsql.sources.tables.names import TEXT, fold
from nbsql.sources.tables.sheets import WORKBOOK_BYTES, Sheet, open_sheets
from nbsql.sources.tables.table import Table

# A sheet with fewer rows and no recognisable columns is taken for notes.
_NOTES_ROWS = 20


def read_workbook(stream: Stream, request: Request) -> Reading:
    file = stream.random_access()
    expanded = stream.size or 0
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
        check_expansion(request.name, stream.size or 0, expanded)
    if expanded > WORKBOOK_BYTES:
        raise request.refusal("a workbook may expand to 1 GiB at most; save the sheet as CSV")

    sheet = _choose_sheet(open_sheets(file), request)
    table = _table(sheet, request)
    reading = table.reading("xlsx", "Workbook", f"sheet {excerpt(sheet.name)!r}")
    reading.fraction_read = lambda: min(1.0, table.last_number / sheet.height) if sheet.height else None
    return reading


def _choose_sheet(sheets: list[Sheet], request: Request) -> Sheet:
    if (asked := request.options.sheet) is not None:
        for sheet in sheets:
            if fold(sheet.name) == fold(asked):
                return sheet
        if asked.isdecimal() and 1 <= int(asked) <= len(sheets):
            return sheets[int(asked) - 1]
        raise request.refusal(f"there is no sheet {asked!r}; pass --sheet with one of {_listed(sheets)}")

    sheets = [sheet for sheet in sheets if sheet.is_visible and any(_rows(sheet))]
    if not sheets:
        raise request.refusal("there are no rows in it")
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if _is_plausible(sheet, request)] or sheets
    if len(sheets) > 1:
        raise request.refusal(f"several sheets could hold the documents; pass --sheet with one of {_listed(sheets)}")
    return sheets[0]


def _is_plausible(sheet: Sheet, request: Request) -> bool:
    widths = [sum(map(bool, row)) for row in itertools.islice(filter(None, _rows(sheet)), _NOTES_ROWS)]
    if len(widths) == _NOTES_ROWS and (max(widths) > 1 or not request.labelled):
        return True
    try:
        table = _table(sheet, request)
    except SourceError:
        return False
    is_named = bool(request.options.text_columns) or any(map(TEXT.is_name, table.names))
    return is_named or (max(widths) > 1 and len(widths) > 2)


def _listed(sheets: list[Sheet]) -> str:
    return ", ".join(repr(excerpt(sheet.name)) for sheet in sheets)


def _table(sheet: Sheet, request: Request) -> Table:
    return Table(enumerate(_rows(sheet), 1), request, "row", is_sheet=True)


def _rows(sheet: Sheet) -> Iterator[list[str]]:
    """Each row as far as its last filled cell."""
    for values in sheet.rows():
        # TRUE is how a spreadsheet shows it, and how it saves it as CSV.
        cells = [str(value).upper() if isinstance(value, bool) else to_cell(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        yield cells
