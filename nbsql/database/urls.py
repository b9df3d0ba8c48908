"""Database URLs, and keeping their passwords out of messages."""

import os
import re
from urllib.parse import quote, urlencode

lazy import psycopg

from nbsql.errors import ServerError

_ENCODE = "percent-encode any @, /, % or # in its password"
_URL = re.compile(r"postgres(ql)?(?P<driver>\+\w+)?://(?P<place>([^@/]*@)?[^?]*)(?P<query>.*)")
_URL_PASSWORD = re.compile(r"(://[^:/@\s]*:)(\S*)@")
_KEYWORD_PASSWORD = re.compile(r"(password\s*=\s*)('(?:\\.|[^'])*'|[^\s&]+)", re.IGNORECASE)


def named_url(url: str | None) -> str | None:
    """The URL given, or the environment's, in libpq's form. None means the embedded server."""
    if not (url := url or os.environ.get("NBSQL_DATABASE_URL")):
        return None
    if not (found := _URL.fullmatch(url := url.strip())):
        return url
    # SQLAlchemy, whose URLs name a driver, writes a space in a parameter as +.
    query = found["query"].replace("+", "%20") if found["driver"] else found["query"]
    return f"postgresql://{found['place']}{query}"


def as_url(conninfo: str) -> str:
    """A libpq `keyword=value` string in the form that SQLAlchemy reads too."""
    parameters = parse(conninfo)
    return conninfo if _URL.match(conninfo) else f"postgresql://?{urlencode(parameters, quote_via=quote)}"


def parse(conninfo: str) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in psycopg.conninfo.conninfo_to_dict(conninfo).items()}
    except psycopg.Error, UnicodeError:
        # libpq's own message quotes the URL.
        raise ServerError(f"The database URL is not like postgresql://user@host/database; {_ENCODE}.") from None


def connection_failure(conninfo: str, error: Exception) -> ServerError:
    found = _URL_PASSWORD.search(conninfo)
    if found and re.search("[@/]", found[2]):
        # libpq took part of the password for the host, and names it.
        return ServerError(f"Cannot connect to the database: check the URL, and {_ENCODE}.")
    cause = " ".join(str(error).partition("\n")[0].removeprefix("connection failed: ").split())
    return ServerError(
        f"Cannot connect to the database ({redact(cause)}): start the server, or correct --db or NBSQL_DATABASE_URL."
    )


def redact(message: str) -> str:
    return _KEYWORD_PASSWORD.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", message))
