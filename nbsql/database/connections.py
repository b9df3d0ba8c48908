"""Where connections come from: a URL, an application's SQLAlchemy engine, or its open transaction."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import psycopg
lazy import sqlalchemy

from nbsql.database import urls
from nbsql.database.pool import Pool
from nbsql.database.session import Connection, is_idle
from nbsql.errors import NbsqlError

type Target = str | sqlalchemy.Engine | sqlalchemy.Connection | Connection | None


class Connections(Protocol):
    def lend(self) -> AbstractContextManager[Connection]: ...
    def close(self) -> None: ...


class FromEngine:
    def __init__(self, engine: sqlalchemy.Engine) -> None:
        self._engine = engine

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        try:
            borrowed = self._engine.connect()
        except sqlalchemy.exc.DBAPIError as error:
            raise urls.connection_failure("", error.orig or error) from None
        with borrowed:
            connection = _driver_connection(borrowed)
            try:
                yield connection
            finally:
                if connection.closed:
                    borrowed.invalidate()  # SQLAlchemy sees only the failures of its own statements

    def close(self) -> None:
        """The engine is the application's to dispose of."""


class Joined:
    """The application's own connection. Our work commits or rolls back with its transaction."""

    def __init__(self, connection: sqlalchemy.Connection | Connection) -> None:
        self._connection = connection

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        if isinstance(self._connection, psycopg.Connection):
            connection = self._connection
        else:
            if not self._connection.in_transaction():
                self._connection.begin()
            connection = _driver_connection(self._connection)
        if not connection.autocommit and is_idle(connection):
            # Begins the application's transaction, so that ours is a savepoint in it.
            connection.execute("SELECT", prepare=False)
        yield connection

    def close(self) -> None:
        """The connection is the application's to close."""


def connections_to(target: Target) -> Connections:
    if target is None or isinstance(target, str):
        return Pool(urls.named_url(target))
    # Two tests, so that a psycopg connection does not import SQLAlchemy.
    if isinstance(target, psycopg.Connection) or isinstance(target, sqlalchemy.Connection):  # noqa: SIM101
        return Joined(target)
    if isinstance(target, sqlalchemy.Engine):
        return FromEngine(target)
    raise TypeError(f"expected a URL, an Engine or a Connection, not {type(target).__name__}")


def _driver_connection(connection: sqlalchemy.Connection) -> Connection:
    driver = connection.connection.driver_connection
    if not isinstance(driver, psycopg.Connection):
        raise NbsqlError("nbsql needs SQLAlchemy's psycopg driver: start the engine's URL with postgresql+psycopg://.")
    return driver
