"""The apostrophe that keeps a spreadsheet from running a CSV file's cell as a formula."""

from nbsql.sources.tables.profiles import NUMBER

_FORMULA_STARTS = tuple("=+-@\t\r\n")


def guarded(cell: str) -> str:
    return "'" + cell if _needs_guard(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell


def _needs_guard(cell: str) -> bool:
    # Looking past apostrophes lets a text that already starts with one come back unchanged.
    bare = cell.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) and not NUMBER.fullmatch(bare)
