"""A program: reads a workbook with calamine, within a limit on memory, and pickles its sheets to stdout.

calamine allocates every cell up to a sheet's farthest one, and aborts the process when it cannot. So it gets its own.
"""

import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
lazy import resource

from python_calamine import CalamineSheet, SheetTypeEnum, SheetVisibleEnum, load_workbook


def _rows(sheet: CalamineSheet) -> Iterator[Sequence[object]]:
    if sheet.start is None:
        return
    # calamine gives the empty rows above the first cell, but not the empty columns to its left.
    margin = [""] * sheet.start[1]
    for row in sheet.iter_rows():
        yield [*margin, *row] if row.count("") < len(row) else ()


def _main(path: str, memory_limit: int) -> None:
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A lower limit is already in force, or the system allows none.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    workbook = load_workbook(path)
    sheets = [
        (
            sheet.name,
            sheet.visible == SheetVisibleEnum.Visible,
            list(_rows(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False))),
        )
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    pickle.dump(sheets, sys.stdout.buffer)


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
