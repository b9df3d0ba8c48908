"""Installing the schema, and checking its version."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nbsql.database import schema
from nbsql.database.database import Database
from nbsql.errors import SchemaError


def test_a_role_installs_into_a_schema_made_for_it_with_no_right_to_make_one(new_database, connect):
    url, role = new_database(), f"role_{uuid.uuid4().hex}"
    admin = connect(url)
    admin(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA nbsql AUTHORIZATION {role}")
    with closing(Database(f"{url}&user={role}")) as database:
        assert database.upgrade()
    assert admin("TABLE nbsql.alembic_version") == [(schema.VERSION,)]


def test_threads_get_the_same_script():
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(schema.script, [None] * 8)) == {schema.script()}


def test_an_upgrade_starts_from_a_known_version():
    assert schema.script(after=schema.VERSION) == ""
    with pytest.raises(SchemaError, match="knows no schema version '9999'"):
        schema.script(after="9999")
