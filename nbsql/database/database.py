"""A database with the nbsql schema: transactions, and work spread over several connections."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
lazy from concurrent.futures import ThreadPoolExecutor

import psycopg

from nbsql.database import schema, urls
from nbsql.database.connections import Joined, Target, connections_to
from nbsql.database.session import Connection, Session, explaining_errors, is_idle
lazy from nbsql.database import embedded

MOST_WORKERS = 8


class Database:
    def __init__(self, target: Target = None) -> None:
        self._target = target
        self._connections = connections_to(target)
        self._schema_checked = False
        self.is_joined = isinstance(self._connections, Joined)
        self.workers = 1 if self.is_joined else min(os.process_cpu_count() or 1, MOST_WORKERS)

    def close(self) -> None:
        self._connections.close()

    def url(self) -> str:
        """A URL for other clients. The embedded server is started, and given the schema, so that it works at once."""
        if named := urls.named_url(self._target if isinstance(self._target, str) else None):
            return urls.as_url(named)
        self.install()
        return embedded.start()

    def has_schema(self) -> bool:
        """Raises SchemaError if it has one of another version."""
        if not self._schema_checked:
            with self.reading() as session:
                version = schema.installed_version(session)
            if version is None:
                return False
            schema.check(version)
            # The application may yet roll back an installation.
            self._schema_checked = not self.is_joined
        return True

    def install(self) -> None:
        if not self.has_schema():
            with self.writing() as session:
                schema.upgrade(session, install_only=True)

    def upgrade(self) -> bool:
        with self.writing() as session:
            return schema.upgrade(session)

    def grant_access(self, role: str, access: str) -> None:
        self.install()
        with self.writing() as session:
            session.run("grant_access", role=role, access=access)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with explaining_errors(), self._connections.lend() as connection, ExitStack() as stack:
            if self.is_joined or not connection.autocommit:
                stack.enter_context(connection.transaction())
            yield Session(connection)

    @contextmanager
    def writing(self, begin: str = "read_committed") -> Iterator[Session]:
        """One transaction, at our own isolation level whatever the server's default; or a savepoint if joined."""
        with explaining_errors(), self._connections.lend() as connection:
            is_ours = is_idle(connection)
            with connection.transaction():
                session = Session(connection)
                if is_ours:
                    session.run(begin)
                yield session

    def map[T, R](
        self,
        work: Callable[[Session, T], R],
        items: Iterable[T],
        *,
        on_commit: Callable[[R], None] | None = None,
        workers: int = MOST_WORKERS,
    ) -> Iterator[R]:
        """Does each item in a transaction of its own, several at a time, and yields the results in order.

        Work that writes has an `on_commit`, which hears of every commit, even of those that come after a failure.
        """
        workers = min(workers, self.workers)
        busy: set[Connection] = set()
        one_at_a_time = threading.Lock()

        def do(item: T) -> R:
            with self.writing() if on_commit else self.reading() as session:
                busy.add(session.connection)
                try:
                    result = work(session, item)
                finally:
                    busy.discard(session.connection)
            if on_commit:
                with one_at_a_time:
                    on_commit(result)
            return result

        items = iter(items)
        first = list(islice(items, 2))
        if workers == 1 or len(first) < 2:
            yield from map(do, chain(_drained(first), items))
            return

        with ThreadPoolExecutor(workers) as executor:
            try:
                yield from executor.map(do, chain(_drained(first), items), buffersize=workers)
            finally:
                executor.shutdown(wait=False, cancel_futures=True)
                for connection in list(busy):
                    with suppress(psycopg.Error):
                        connection.cancel_safe()


def _drained[T](items: list[T]) -> Iterator[T]:
    """Lets go of each item as it is yielded."""
    while items:
        yield items.pop(0)
