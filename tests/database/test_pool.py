"""Connections to a URL."""

import multiprocessing
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nbsql.database.pool import Pool
from nbsql.errors import ServerError


@pytest.fixture
def pool(url):
    with closing(Pool(url)) as connections:
        yield connections


@pytest.fixture
def pool_of_one(url, sql):
    """Its role may have one connection."""
    role = f"role_{uuid.uuid4().hex}"
    sql(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 1")
    with closing(Pool(f"{url}&user={role}")) as connections:
        yield connections


def backend(pool):
    with pool.lend() as connection:
        return connection.execute("SELECT pg_backend_pid()").fetchone()[0]


def test_a_connection_is_reused_unless_it_was_left_in_a_transaction(pool):
    first = backend(pool)
    assert backend(pool) == first
    with pool.lend() as connection:
        connection.execute("BEGIN")
    assert backend(pool) != first


def test_a_connection_that_the_server_ended_while_idle_is_replaced(pool, sql):
    ended = backend(pool)
    assert sql.value("SELECT pg_terminate_backend(%s, 60000)", ended)
    assert backend(pool) != ended


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_forked_process_neither_uses_nor_closes_its_parents_connection(pool):
    def child():
        answers.put(backend(pool))
        pool.close()

    parents = backend(pool)
    forking = multiprocessing.get_context("fork")
    answers = forking.Queue()
    process = forking.Process(target=child)
    process.start()
    assert answers.get(timeout=60) != parents
    process.join()
    assert backend(pool) == parents


def test_threads_take_turns_when_the_server_is_out_of_connections(pool_of_one):
    def work(_):
        with pool_of_one.lend() as connection:
            return connection.execute("SELECT pg_backend_pid(), pg_sleep(0.05)").fetchone()[0]

    only = backend(pool_of_one)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(work, range(6))) == [only] * 6


def test_a_thread_does_not_wait_for_the_connection_that_it_holds(pool_of_one):
    def take_two():
        with pool_of_one.lend():
            backend(pool_of_one)

    with ThreadPoolExecutor(1) as thread, pytest.raises(ServerError, match="too many connections"):
        thread.submit(take_two).result()


@pytest.mark.parametrize(("variable", "parameter", "seconds"), [(None, "", "10"), ("3", "", "3"), ("3", "7", "7")])
def test_the_time_limit_for_connecting_gives_way_to_the_users(url, monkeypatch, variable, parameter, seconds):
    if variable:
        monkeypatch.setenv("PGCONNECT_TIMEOUT", variable)
    with closing(Pool(f"{url}&connect_timeout={parameter}" if parameter else url)) as pool, pool.lend() as connection:
        options = {option.keyword: option.val for option in connection.pgconn.info}
    assert options[b"connect_timeout"] == seconds.encode()
