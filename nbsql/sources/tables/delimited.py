"""CSV, TSV and their kin."""

import re

from nbsql.sources.decoding import Text
from nbsql.sources.records import Reading, Request
from nbsql.sources.tables.dialects import DELIMITERS, Trial, best_trial
from nbsql.sources.tables.formulas import unguarded
from nbsql.sources.tables.header import wanted_names
from nbsql.sources.tables.names import TEXT, fold
from nbsql.sources.tables.splitting import NO_DELIMITER, split_rows
from nbsql.sources.tables.table import Table

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


def read_delimited(text: Text, request: Request) -> Reading:
    head, lines = text.head_lines(), text.lines()
    delimiter = _asked_delimiter(request)
    first_line = 1
    if declaration := _SEPARATOR_LINE.fullmatch(head[0]):
        delimiter = delimiter or declaration[1]
        head, first_line = head[1:], 2
        next(lines)

    wanted = wanted_names(request.options)
    trial = Trial(head, delimiter, wanted) if delimiter else best_trial(head, wanted)
    # Texts that wait for a label may be a single column, whose commas are punctuation.
    if not delimiter and not request.labelled and not trial.could_be_table:
        trial = Trial(head, NO_DELIMITER)
    dialect = trial.dialect

    rows = (
        (number, list(map(unguarded, cells)) if isinstance(cells, list) else cells)
        for number, cells in split_rows(lines, dialect, first_line)
    )
    table = Table(rows, request, "line")
    separator = DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    form = "one column" if len(table.names) == 1 else f"separated by {separator}"
    kind = "tsv" if dialect.delimiter == "\t" else "csv"
    return table.reading(kind, kind.upper(), form)


def is_delimited(text: Text, request: Request) -> bool:
    """Whether a file whose name does not say is a table, rather than one text a line."""
    options, head = request.options, text.head_lines()
    if options.text_columns or options.label_column or options.header or _SEPARATOR_LINE.fullmatch(head[0]):
        return True
    trial = best_trial(head)
    if request.labelled:
        return trial.is_regular or trial.could_be_table
    return trial.is_likely_table or (options.header is None and fold(head[0]) == TEXT.exact)


def _asked_delimiter(request: Request) -> str | None:
    asked = request.options.delimiter
    if asked is None:
        return "\t" if request.options.format == "tsv" else None
    delimiter = _SPELLED_OUT.get(asked.lower(), asked)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise request.refusal(f"cannot separate cells by {asked!r}; --delimiter takes one character, or the word tab")
    return delimiter
