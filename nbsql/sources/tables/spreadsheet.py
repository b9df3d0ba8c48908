"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from nbsql.errors import SourceError
from nbsql.sources.faults import excerpt
from nbsql.sources.records import Reading, Request
from nbsql.sources.streams import Stream, check_expansion
from nbsql.sources.tables.cells import to_cell
from nbsql.sources.tables.names import TEXT, fold
from nbsql.sources.tables.table import Row, Table

# Unlike every other format, a sheet is held in memory.
WORKBOOK_BYTES = 2**30
# A sheet with fewer rows and no recognisable columns is taken for notes.
_NOTES_ROWS = 20


def read_spreadsheet(stream: Stream, request: Request) -> Reading:
    file = stream.random_access()
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            expanded = sum(member.file_size for member in archive.infolist())
        check_expansion(request.name, stream.size or 0, expanded)
        if expanded > WORKBOOK_BYTES:
            raise request.refusal("a workbook may expand to 1 GiB at most; save the sheet as CSV")
    file.seek(0)
    try:
        workbook = stream.resources.enter_context(CalamineWorkbook.from_filelike(file))
    except PasswordError:
        raise request.refusal("the workbook has a password; save a copy without one") from None

    sheet = _choose_sheet(workbook, request)
    table = Table(_rows(sheet), request, "row")
    reading = table.reading("xlsx", "Workbook", f"sheet {excerpt(sheet.name)!r}")
    reading.fraction_read = lambda: table.last_number / (sheet.total_height + 1)
    return reading


def _choose_sheet(workbook: CalamineWorkbook, request: Request) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        try:
            return workbook.get_sheet_by_name(name, load_merged_cells=False)
        except CalamineError as error:
            if "Cell limit" not in str(error):
                raise
            raise request.refusal(
                f"sheet {name!r} spans too many cells; delete any stray ones far from the table"
            ) from None

    names = workbook.sheet_names
    if (asked := request.options.sheet) is not None:
        for name in names:
            if fold(name) == fold(asked):
                return load(name)
        if asked.isdecimal() and 1 <= int(asked) <= len(names):
            return load(names[int(asked) - 1])
        raise request.refusal(f"there is no sheet {asked!r}; pass --sheet with one of {_listed(names)}")

    visible = (
        load(sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    )
    sheets = [sheet for sheet in visible if sheet.height]
    if not sheets:
        raise request.refusal("there are no rows in it")
    if len(sheets) > 1:
        sheets = [sheet for sheet in sheets if _is_plausible(sheet, request)] or sheets
    if len(sheets) > 1:
        listed = _listed([sheet.name for sheet in sheets])
        raise request.refusal(f"several sheets could hold the documents; pass --sheet with one of {listed}")
    return sheets[0]


def _is_plausible(sheet: CalamineSheet, request: Request) -> bool:
    if sheet.height >= _NOTES_ROWS and (sheet.width > 1 or not request.labelled):
        return True
    try:
        table = Table(_rows(sheet), request, "row")
    except SourceError:
        return False
    is_named = bool(request.options.text_columns) or any(map(TEXT.is_name, table.names))
    return is_named or (sheet.width > 1 and sheet.height > 2)


def _listed(names: list[str]) -> str:
    return ", ".join(repr(excerpt(name)) for name in names)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows(), 1):
        # TRUE is how a spreadsheet shows it, and how it saves it as CSV.
        cells = [str(value).upper() if isinstance(value, bool) else to_cell(value) for value in values]
        yield number, cells if any(map(str.strip, cells)) else []
