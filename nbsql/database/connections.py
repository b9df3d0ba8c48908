"""Where connections come from: a URL, an application's SQLAlchemy engine, or its open transaction."""

import queue
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

import psycopg
lazy import sqlalchemy

from nbsql.database import urls
from nbsql.errors import NbsqlError, ServerError
lazy from nbsql.database import embedded

type Connection = psycopg.Connection[Any]
type Target = str | sqlalchemy.Engine | sqlalchemy.Connection | Connection | None


class Connections(Protocol):
    def lend(self) -> AbstractContextManager[Connection]: ...
    def close(self) -> None: ...


class Pooled:
    """Connections to a URL, opened when first needed and kept for reuse."""

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._idle: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._open: set[Connection] = set()

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        connection = self._take()
        try:
            yield connection
        finally:
            if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                self._idle.put(connection)
            else:
                self._open.discard(connection)
                connection.close()
                self.close()  # whatever broke this one has probably broken the others

    def close(self) -> None:
        with suppress(queue.Empty):
            while True:
                connection = self._idle.get_nowait()
                self._open.discard(connection)
                connection.close()

    def _take(self) -> Connection:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            pass
        try:
            return self._connect()
        except ServerError:
            # A server that is out of connections should cost speed, not the job.
            while self._open and threading.current_thread() is not threading.main_thread():
                try:
                    return self._idle.get(timeout=0.1)
                except queue.Empty:
                    continue
            raise

    def _connect(self) -> Connection:
        url = self._url or embedded.start()
        options: dict[str, Any] = {"connect_timeout": 10, "fallback_application_name": "nbsql"}
        options.update(urls.parse(url), client_encoding="UTF8")
        try:
            connection = psycopg.connect(autocommit=True, **options)
        except (psycopg.Error, UnicodeError) as error:
            raise urls.connection_failure(url, error) from None
        self._open.add(connection)
        return connection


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
            yield _driver_connection(borrowed)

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
        if not connection.autocommit and connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            connection.execute("SELECT")  # begins the application's transaction, so that ours is a savepoint in it
        yield connection

    def close(self) -> None:
        """The connection is the application's to close."""


def connections_to(target: Target) -> Connections:
    if target is None or isinstance(target, str):
        return Pooled(urls.named_url(target))
    if isinstance(target, psycopg.Connection) or isinstance(target, sqlalchemy.Connection):  # noqa: SIM101 (lazy)
        return Joined(target)
    if isinstance(target, sqlalchemy.Engine):
        return FromEngine(target)
    raise TypeError(f"expected a URL, an Engine or a Connection, not {type(target).__name__}")


def _driver_connection(connection: sqlalchemy.Connection) -> Connection:
    driver = connection.connection.driver_connection
    if not isinstance(driver, psycopg.Connection):
        raise NbsqlError("nbsql needs SQLAlchemy's psycopg driver: start the engine's URL with postgresql+psycopg://.")
    return driver
