"""Excel and OpenDocument workbooks: which sheet holds the documents, and its rows as a table."""

import itertools
import zipfile
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nbsql.errors import SourceError
from nbsql.sources.faults import excerpt
from nbsql.sources.records import Reading, Request
from nbsql.sources.streams import Stream, check_expansion
from nbsql.sources.tables.cells import to_cell
from nbsql.sources.tables.names import TEXT, fold
from nbsql.sources.tables.table import Table

# Unlike every other format, a sheet is held in memory.
WORKBOOK_BYTES = 2**30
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

    file.seek(0)
    try:
        sheet = _choose_sheet(stream.resources.enter_context(CalamineWorkbook.from_filelike(file)), request)
    except CalamineError:
        # It tries each kind of workbook in turn, and keeps no cause.
        raise request.refusal(
            "the workbook has a password, is damaged, or has stray cells very far from its table; "
            "save a copy without them, or save the sheet as CSV"
        ) from None
    table = _table(sheet, request)
    reading = table.reading("xlsx", "Workbook", f"sheet {excerpt(sheet.name)!r}")
    reading.fraction_read = lambda: table.last_number / (sheet.total_height + 1)
    return reading


def _choose_sheet(workbook: CalamineWorkbook, request: Request) -> CalamineSheet:
    names = workbook.sheet_names
    if (asked := request.options.sheet) is not None:
        for name in names:
            if fold(name) == fold(asked):
                return workbook.get_sheet_by_name(name, load_merged_cells=False)
        if asked.isdecimal() and 1 <= int(asked) <= len(names):
            return workbook.get_sheet_by_index(int(asked) - 1, load_merged_cells=False)
        raise request.refusal(f"there is no sheet {asked!r}; pass --sheet with one of {_listed(names)}")

    visible = (
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    )
    sheets = [sheet for sheet in visible if any(_rows(sheet))]
    if not sheets:
        raise request.refusal("there are no rows in it")
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if _is_plausible(sheet, request)] or sheets
    if len(sheets) > 1:
        listed = _listed([sheet.name for sheet in sheets])
        raise request.refusal(f"several sheets could hold the documents; pass --sheet with one of {listed}")
    return sheets[0]


def _is_plausible(sheet: CalamineSheet, request: Request) -> bool:
    widths = [sum(map(bool, row)) for row in itertools.islice(filter(None, _rows(sheet)), _NOTES_ROWS)]
    if len(widths) == _NOTES_ROWS and (max(widths) > 1 or not request.labelled):
        return True
    try:
        table = _table(sheet, request)
    except SourceError:
        return False
    is_named = bool(request.options.text_columns) or any(map(TEXT.is_name, table.names))
    return is_named or (max(widths) > 1 and len(widths) > 2)


def _listed(names: list[str]) -> str:
    return ", ".join(repr(excerpt(name)) for name in names)


def _table(sheet: CalamineSheet, request: Request) -> Table:
    return Table(enumerate(_rows(sheet), 1), request, "row", is_sheet=True)


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """Each row as far as its last filled cell."""
    if sheet.start is None:
        return
    # calamine gives the empty rows above the first cell, but not the empty columns to its left.
    margin = [""] * sheet.start[1]
    for values in sheet.iter_rows():
        if values.count("") == len(values):
            yield []
            continue
        # TRUE is how a spreadsheet shows it, and how it saves it as CSV.
        cells = margin + [str(value).upper() if isinstance(value, bool) else to_cell(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        yield cells
