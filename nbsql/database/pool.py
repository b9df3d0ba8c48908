"""Connections to a URL, opened when first needed and kept for reuse.

psycopg_pool connects in the background, where a wrong password or a stopped server shows only as a time-out, and its
threads do not survive a fork. SQLAlchemy's pool would double the time that a command takes.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from nbsql.database import urls
from nbsql.database.session import Connection, is_idle
from nbsql.errors import ServerError
lazy from nbsql.database import embedded

CONNECT_SECONDS = 10


class Pool:
    """With no URL, of the embedded server."""

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._stocks: dict[int, _Stock] = {}

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        stock = self._stock()
        connection = stock.take() or self._connect_or_wait(stock)
        try:
            yield connection
        finally:
            stock.give_back(connection)

    def close(self) -> None:
        self._stock().close()

    def _stock(self) -> _Stock:
        """A forked process has its own: on its parent's sockets, each would read the other's answers."""
        return self._stocks.get(os.getpid()) or self._stocks.setdefault(os.getpid(), _Stock())

    def _connect_or_wait(self, stock: _Stock) -> Connection:
        try:
            return stock.lent(_connect(self._url or embedded.start()))
        except ServerError:
            # A server that is out of connections should cost speed, not the job.
            if connection := stock.take_when_returned():
                return connection
            raise


class _Stock:
    """One process's connections."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[Connection] = []
        self._borrowers: dict[Connection, int] = {}

    def lent(self, connection: Connection) -> Connection:
        with self._changed:
            self._borrowers[connection] = threading.get_ident()
        return connection

    def take(self) -> Connection | None:
        with self._changed:
            while self._idle:
                if _is_alive(connection := self._idle.pop()):
                    return self.lent(connection)
                connection.close()
        return None

    def take_when_returned(self) -> Connection | None:
        """A thread that already holds one does not wait, since it might be waiting for itself."""
        with self._changed:
            while not (connection := self.take()):
                if not self._borrowers or threading.get_ident() in self._borrowers.values():
                    return None
                self._changed.wait()
        return connection

    def give_back(self, connection: Connection) -> None:
        with self._changed:
            del self._borrowers[connection]
            if is_idle(connection):
                self._idle.append(connection)
            else:
                connection.close()
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().close()


def _connect(url: str) -> Connection:
    options: dict[str, Any] = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS),
        "fallback_application_name": "nbsql",
        **urls.parse(url),
        "client_encoding": "UTF8",
    }
    try:
        return psycopg.connect(autocommit=True, **options)
    except (psycopg.Error, UnicodeError) as error:
        raise urls.connection_failure(url, error) from None


def _is_alive(connection: Connection) -> bool:
    """Without a round trip: a server that ends a connection sends its reason, then closes the socket."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return False
    return True
