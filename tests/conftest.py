"""Every test gets a database of its own on a real PostgreSQL, which the test run starts and stops."""

import itertools
import os
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from nbsql import Classifier
from nbsql.database.database import Database
from nbsql.database.embedded import Server
from tests.support import Cli, Sql, with_database

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

database_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--postgres", type=int, help="PostgreSQL's major version. Default: the installed one, or 18.")


@pytest.fixture(scope="session", autouse=True)
def no_settings_of_the_developer():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("NBSQL_DATABASE_URL", "NBSQL_MODEL", "NBSQL_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def corpora():
    if not (folder := os.environ.get("NBSQL_CORPORA")):
        pytest.skip("set NBSQL_CORPORA to the folder of corpora that docs/benchmarks.md describes")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def major(request):
    return request.config.getoption("--postgres")


@pytest.fixture(scope="session")
def server(tmp_path_factory, major):
    """Shared by the tests that do not stop it. Its databases have the C locale."""
    shared = Server(tmp_path_factory.mktemp("server"), major, {"fsync": "off", "shared_buffers": "256MB"})
    with psycopg.connect(shared.start(), autocommit=True) as admin:
        admin.execute("CREATE DATABASE installed")
    template = Database(with_database(shared.url, "installed"))
    template.install()
    template.close()
    yield shared
    shared.stop()


@pytest.fixture
def new_database(server):
    """Makes a database with these options of CREATE DATABASE, and returns its URL."""
    names = []

    def create(options=""):
        names.append(f"test_{next(database_numbers)}")
        admin.execute(f"CREATE DATABASE {names[-1]} {options}")
        return with_database(server.url, names[-1])

    with psycopg.connect(server.url, autocommit=True) as admin:
        yield create
        for name in names:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def url(new_database):
    """A database with the schema and no models."""
    return new_database("TEMPLATE installed")


@pytest.fixture
def connect(url):
    """Opens another connection in autocommit, by default to the test's database."""
    with ExitStack() as stack:
        yield lambda to=url: stack.enter_context(Sql(to))


@pytest.fixture
def sql(connect):
    return connect()


@pytest.fixture
def nb(url):
    with Classifier(url) as classifier:
        yield classifier


@pytest.fixture
def cli(url, tmp_path, monkeypatch):
    """Runs the real command in the test's folder, on the test's database."""
    monkeypatch.chdir(tmp_path)
    return Cli({"NBSQL_DATABASE_URL": url})
