"""Tell a file's format from its name and its first bytes."""

import re

lazy from nbsql.sources.decoding import Text
lazy from nbsql.sources.streams import Stream

FORMATS = (
    "csv",
    "tsv",
    "xlsx",
    "jsonl",
    "json",
    "parquet",
    "fasttext",
    "labels",
    "list",
    "lines",
    "eml",
    "mbox",
    "folder",
)
"""What --format accepts."""

SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xlsb": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".labels": "labels",
    ".list": "list",
    ".eml": "eml",
    ".mbox": "mbox",
    ".mbx": "mbox",
    ".zip": "zip",
    ".tar": "tar",
    ".tgz": "tar",
}

# Prose has lines that start with "From " too, but not followed by one word and a time.
MBOX_SEPARATOR = re.compile(rb"From (\S+ +\w{3},? .{3,12} \d\d?:\d\d.*)?\r?$", re.MULTILINE)

_WORKBOOK_MEMBERS = (b"xl/workbook.", b"xl/worksheets/", b"xl/_rels/", b"opendocument.spreadsheet")
_WORD_PROCESSOR_SUFFIXES = (".doc", ".docx", ".odt", ".ppt", ".pptx", ".odp", ".epub", ".msg", ".pages", ".numbers")
_TRANSPORT_HEADERS = {b"received", b"return-path", b"delivered-to", b"message-id", b"mime-version", b"content-type"}


def format_of_bytes(stream: Stream) -> str | None:
    """The formats that are not read as text in one encoding. Content outranks the name."""
    head, named = stream.head, SUFFIXES.get(stream.suffix)
    if stream.suffix in _WORD_PROCESSOR_SUFFIXES:
        return None
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        is_workbook = named == "xlsx" or (named != "zip" and any(name in head for name in _WORKBOOK_MEMBERS))
        return "xlsx" if is_workbook else "zip"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "xlsx"
    if head.startswith(b"PAR1\x15") or (head and named == "parquet"):
        return "parquet"
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:265]:
        return "tar"
    if named in ("eml", "mbox"):
        return named
    if named is None and head.startswith(b"From ") and MBOX_SEPARATOR.match(head):
        return "mbox" if _starts_with_mail_headers(head.partition(b"\n")[2], {b"subject", b"date"}) else None
    return "eml" if named is None and _starts_with_mail_headers(head, set()) else None


def _starts_with_mail_headers(head: bytes, telling: set[bytes]) -> bool:
    """A memo has From and Subject too; only mail has the headers that programs add."""
    names = set()
    for line in head[:65536].splitlines():
        if not line:
            break
        if not line.startswith((b" ", b"\t")):
            name, colon, _ = line.partition(b":")
            if not colon or b" " in name:
                break
            names.add(name.lower())
    return bool(names & {b"from", b"subject"}) and len(names) > 1 and bool(names & (_TRANSPORT_HEADERS | telling))


def format_of_lines(text: Text) -> str | None:
    """JSON or fastText, which are plain to see whatever the file's name."""
    lines = [stripped for line in text.head_lines(65536)[:20] if (stripped := line.strip())]
    if not lines:
        return None
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', text.head) or re.match(r'\s*\[\s*\[?\s*"[^\n]*",', text.head):
        return "json"
    labelled = sum(bool(re.search(r"^__label__[^\s,;]+(\s|$)|\s__label__\S+$", line)) for line in lines)
    return "fasttext" if labelled > len(lines) / 2 else None
