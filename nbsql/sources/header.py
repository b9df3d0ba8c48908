"""Find where a table starts, below any title, and whether its first row names the columns."""

import itertools
from collections import Counter

from nbsql.sources.faults import excerpt
from nbsql.sources.names import LABEL, TEXT, count_names, fold
from nbsql.sources.profiles import NUMBER, Profile, count_words, profile_columns
from nbsql.sources.records import ReadOptions, Request

_MOST_TITLE_ROWS = 30


def wanted_names(options: ReadOptions) -> frozenset[str]:
    columns = (*options.text_columns, options.label_column, options.key_column)
    return frozenset(fold(column) for column in columns if column and not column.isdecimal())


def find_start(rows: list[list[str]], request: Request) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header. Some row must hold something."""
    filled = {index: count for index, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    top = list(filled)[:_MOST_TITLE_ROWS]
    if request.options.header is False:
        return top[0], False

    # Titles and export details are narrower than the table, or are comments.
    usual = max(Counter(filled.values()).items(), key=lambda item: (item[1], item[0]))[0]
    start = next((index for index in top if filled[index] > usual / 2 and not _is_comment(rows[index])), top[0])

    wanted = wanted_names(request.options)
    for index in top:
        names = count_names(rows[index], wanted)
        # Below the apparent start, one usual name is more likely a label, such as "question".
        if names >= 2 and (index <= start or not _recurs(rows[index], rows[index + 1 :])):
            return index, True
    for index in top:
        if index > start + 10 or (index > start and index - 1 in filled and not wanted):
            continue
        row = rows[index]
        is_asked_for = any(fold(cell[:200]) in wanted for cell in row)
        is_named = count_names(row) and all(map(_is_name_like, row)) and not _recurs(row, rows[index + 1 :])
        is_wide = filled[index] > 1 or usual == 1 or len(row) > 1 == filled.get(index + 1, 0) - 1
        if is_wide and (is_asked_for or (is_named and (index <= start or usual > 1))):
            return index, True

    if request.options.header or _is_header(rows[start], [rows[index] for index in filled if index > start], request):
        return start, True
    # With no header to mark the start, only an empty row sets a title apart from an incomplete record.
    return (start if start - 1 not in filled else top[0]), False


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ") and not any(cell.strip() for cell in row[2:]) and ":" in row[0]


def _is_name_like(cell: str) -> bool:
    name = cell.strip()
    return count_words(name) <= 3 and len(name) <= 40 and not name.endswith(("!", "?", ".", "。"))


def _recurs(first: list[str], rows: list[list[str]]) -> bool:
    """A value that comes again in its column is data, unless the whole row does, as in joined files."""
    values = [cell.strip() for cell in first]
    return any(
        value and value == cell.strip()
        for row in rows
        if row != first
        for value, cell in zip(values, row, strict=False)
    )


def _is_header(first: list[str], rows: list[list[str]], request: Request) -> bool:
    """Whether a row of unfamiliar words differs from the rows below it in the way that names do."""
    if not rows:
        return False
    cells = [cell.strip() for cell in first]
    columns: list[tuple[str, Profile]] = [
        (cell, profile) for cell, profile in zip(cells, profile_columns(rows, len(cells)), strict=True) if cell
    ]
    # pandas numbers the columns that have no names.
    numbers = [cell for cell, _ in columns]
    if all(map(str.__eq__, numbers, map(str, itertools.count()))) and any(profile.is_prose for _, profile in columns):
        return True
    if _recurs(first, rows) or any(NUMBER.fullmatch(cell) for cell in cells):
        return False
    if any(profile.is_numeric or profile.is_dates for cell, profile in columns if not cell[0].isdecimal()):
        return True

    is_name_like = all(map(_is_name_like, cells))
    if is_name_like and any(TEXT.is_suggested_by(cell) or LABEL.is_suggested_by(cell) for cell in cells):
        return True
    is_lone_value = any(
        profile.has_few_values and sum(count == 1 for count in profile.counts.values()) <= profile.filled / 20
        for _, profile in columns
    )
    is_oddly_short = any(
        profile.is_prose and sum(count_words(value) <= count_words(cell) for value in profile.values) <= len(rows) / 10
        for cell, profile in columns
    )
    if is_name_like and (is_lone_value or is_oddly_short) and (len(columns) > 1 or count_words(cells[0]) <= 2):
        return True
    if len(columns) > 1 and len(rows) >= 20 and (is_name_like or is_lone_value):
        shown = ", ".join(repr(excerpt(cell)) for cell in cells[:6])
        raise request.refusal(f"cannot tell whether the first row ({shown}) is a header; pass --header or --no-header")
    return False
