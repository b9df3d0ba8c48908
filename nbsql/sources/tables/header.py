"""Find where a table starts, below any title, and whether its first row names the columns."""

from collections import Counter

from nbsql.sources.faults import excerpt
from nbsql.sources.records import ReadOptions, Request
from nbsql.sources.tables.names import LABEL, TEXT, count_names, fold
from nbsql.sources.tables.profiles import NUMBER, Profile, count_words, profile_columns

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

    # Titles and export details fill fewer cells than the table's rows do.
    usual = max(Counter(filled.values()).items(), key=lambda item: (item[1], item[0]))[0]
    start = next((index for index in top if filled[index] > usual / 2), top[0])
    wanted = wanted_names(request.options)

    def below(index: int) -> list[list[str]]:
        return [rows[later] for later in filled if later > index]

    def has_names(index: int, least: int) -> bool:
        # "question" and "complaint" are labels as well as names.
        is_terse = all(map(_is_name_like, rows[index]))
        return count_names(rows[index], wanted) >= least and (
            (is_terse and index <= start and least > 1)
            or ((is_terse or least > 1) and not _recurs(rows[index], below(index)))
        )

    for index in top:
        if has_names(index, 2):
            return index, True
    for index in top[:10]:
        is_wide = len(rows[index]) > 1 or usual == 1
        is_asked_for = any(fold(cell[:200]) in wanted for cell in rows[index])
        if is_wide and (is_asked_for or (index == start and has_names(index, 1))):
            return index, True

    # Details as wide as the table are told from it by the empty row below them.
    after_gap = next((index for index in top[:10] if index > start and index - 1 not in filled), None)
    if after_gap and usual > 1 and all(map(_is_name_like, rows[after_gap])):
        table = below(after_gap)
        are_details = not any(_recurs(row, table) for row in rows[start:after_gap])
        if are_details and len(table) > 2 and _is_header(rows[after_gap], table, request):
            return after_gap, True

    if request.options.header or _is_header(rows[start], below(start), request):
        return start, True
    # With no header to mark the start, only an empty row or a # sets a title apart from an incomplete record.
    is_set_apart = start - 1 not in filled or all(row[0].startswith("# ") for row in rows[:start] if row)
    return (start if is_set_apart else top[0]), False


def _is_name_like(cell: str) -> bool:
    name = cell.strip()
    return count_words(name) <= 3 and len(name) <= 40 and not name.endswith(("!", "?", ".", "。"))


def _recurs(first: list[str], rows: list[list[str]]) -> bool:
    """A label that comes again in its column is data, unless the whole row does, as in joined files."""
    profiles = profile_columns([row for row in rows if row != first], len(first))
    return any(
        cell.strip() in profile.counts and (profile.has_few_values or not profile.is_prose)
        for cell, profile in zip(first, profiles, strict=True)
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
    if all(cell == str(number) for number, (cell, _) in enumerate(columns)) and any(
        profile.is_prose for _, profile in columns
    ):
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
