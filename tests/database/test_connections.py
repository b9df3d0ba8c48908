"""Connections that belong to an application."""

import psycopg
import pytest
import sqlalchemy

from nbsql.database.database import Database
from nbsql.errors import ServerError


def test_an_engine_recovers_quietly_from_a_lost_connection(url, sql, caplog):
    engine = sqlalchemy.create_engine(url)
    database = Database(engine)
    with pytest.raises(ServerError, match="was lost"), database.writing() as session:
        sql("SELECT pg_terminate_backend(%s, 60000)", session.connection.info.backend_pid)
        session.value("has_schema")
    assert database.has_schema()
    engine.dispose()
    assert [record.message for record in caplog.records if record.name.startswith("sqlalchemy")] == []


def test_joining_prepares_no_statement(url):
    with psycopg.connect(url) as connection:
        for _ in range(10):
            Database(connection).has_schema()
            connection.commit()
        assert connection.execute("TABLE pg_prepared_statements").fetchall() == []
