"""The two ways in which reading fails: one record is malformed, or the whole file is unreadable."""

from collections.abc import Iterator
from contextlib import contextmanager

from nbsql import limits
from nbsql.errors import SourceError

BINARY = "a binary file, not text; save it as plain text first"
TOO_LARGE = f"larger than the limit of {limits.DOCUMENT_BYTES // 2**20} MiB for one document"


class Malformed(Exception):
    """One record is bad, and the next can still be read. The message is the cause, without the place."""


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Turn whatever the system or a parser raises into a SourceError that names the file."""
    try:
        yield
    except SourceError:
        raise
    except Malformed as cause:
        raise SourceError(f"{name}: {cause}") from None
    except Exception as error:
        raise SourceError(f"{name}: {describe_fault(error)}") from error


def describe_fault(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno and error.strerror:
        return error.strerror.lower()
    detail = excerpt(str(error), 120) or type(error).__name__
    return f"damaged or cut short ({detail}); save or download it again"


def excerpt(text: str, length: int = 40) -> str:
    """The start of a text, on one line and safe to print."""
    start = "".join(character if character.isprintable() else " " for character in text[: length + 1])
    return start.strip() if len(start) <= length else start[:length].strip() + "…"
