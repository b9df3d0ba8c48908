"""Text as PostgreSQL accepts it, and within the limits."""

from nbsql import limits
from nbsql.sources.faults import TOO_LARGE, Malformed

# Lone surrogates never come out of a decoder, so they can mark a fault until its record, and its line, are known.
UNDECODABLE = "\udbfe"
OVERLONG_LINE = "\udbfd"


def clean_text(text: str) -> str:
    """Replace what PostgreSQL cannot store: NUL with a space, and a lone surrogate with U+FFFD."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", " ")


def unify_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    # CR CR LF is what a Windows program writes when it translates line ends twice.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def checked(text: str, limit: int = limits.DOCUMENT_BYTES, too_large: str = TOO_LARGE) -> str:
    """The text, ready to store, unless it was not decoded whole or is over the limit in UTF-8 bytes."""
    if not text.isascii():
        if UNDECODABLE in text:
            raise Malformed("has bytes that do not fit the file's encoding; correct them, or pass --encoding")
        if text == OVERLONG_LINE:
            raise Malformed(too_large)
    text = unify_line_ends(clean_text(text))
    if len(text) * 4 > limit and len(text.encode()) > limit:
        raise Malformed(too_large)
    return text
