"""Runs the named queries of queries.sql on one connection."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from nbsql.errors import DatabaseError, NbsqlError, ServerError, UnknownModelError

type Connection = psycopg.Connection[Any]
type Row = tuple[Any, ...]


@cache
def _queries() -> dict[str, bytes]:
    _, *pieces = re.split(r"^-- name: (\w+)\n", Path(__file__).with_name("queries.sql").read_text(), flags=re.MULTILINE)
    return {name: query.encode() for name, query in zip(pieces[::2], pieces[1::2], strict=True)}


def is_idle(connection: Connection) -> bool:
    """Whether it is open, and in no transaction."""
    return connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE


class Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def rows(self, query: str, /, **parameters: object) -> list[Row]:
        return self._execute(query, parameters).fetchall()

    def value(self, query: str, /, **parameters: object) -> Any:
        return self.rows(query, **parameters)[0][0]

    def run(self, query: str, /, **parameters: object) -> int:
        """Returns the number of rows affected."""
        return self._execute(query, parameters).rowcount

    def stream(self, query: str, /, **parameters: object) -> Iterator[Row]:
        """Needs a transaction."""
        with psycopg.ServerCursor(self.connection, f"nbsql_{query}", row_factory=tuple_row) as cursor:
            yield from cursor.execute(_queries()[query], parameters)

    def script(self, sql: str) -> None:
        self.connection.execute(sql.encode(), prepare=False)

    def _execute(self, query: str, parameters: dict[str, object]) -> psycopg.Cursor[Row]:
        # Prepared statements would break behind PgBouncer, and the plans that matter are cached by the functions.
        cursor = psycopg.Cursor(self.connection, row_factory=tuple_row)
        return cursor.execute(_queries()[query], parameters, prepare=False, binary=True)


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _explained(error) from error
    except UnicodeEncodeError as error:
        raise NbsqlError(f"{error.object!r} is not valid Unicode text.") from None


def _explained(error: psycopg.Error) -> NbsqlError:
    cause = error.diag.message_primary or str(error).partition("\n")[0]
    cause = cause[:1].upper() + cause[1:]
    match error.sqlstate:
        case "NB001":
            return UnknownModelError(f"{cause}: see `nbsql models list`, or create it by adding a document.")
        case "NB002":
            fix = "Choose another name, or change its settings with `nbsql rebuild`."
        case "42501":
            fix = "Connect as the owner of the nbsql schema, or ask the owner for access: see nbsql.grant_access()."
        case "25006":
            fix = "Name the primary server with --db."
        case None | "57P01" | "57P02" if isinstance(error, psycopg.OperationalError):
            return ServerError(f"The connection to the database was lost ({cause}): run the command again.")
        case _:
            fix = error.diag.message_hint or ""
    return DatabaseError(f"{cause}. {fix}".strip(), error.sqlstate)
