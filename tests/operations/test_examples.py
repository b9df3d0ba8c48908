"""Each file of examples/ runs as it is."""

import json
import os
import shutil
import subprocess
import sys
import uuid

import pytest

from tests.support import ROOT

EXAMPLES = ROOT / "examples"


def run(*command, url, **options):
    result = subprocess.run(
        command, env=os.environ | {"NBSQL_DATABASE_URL": url}, capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_psql_script_classifies_corrects_and_leaves_nothing(server, url, sql):
    lines = run(server.bin / "psql", "-XAtq", "-f", EXAMPLES / "psql.sql", url, url=url).splitlines()
    assert (lines[0], lines[-1], sql("TABLE nbsql.models")) == ("politics", "government", [])


def test_the_sqlalchemy_application_learns_in_its_transaction_and_classifies_in_a_query(url, sql):
    assert run(sys.executable, EXAMPLES / "sqlalchemy_app.py", url=url) == "a wrong invoice: billing\n"
    assert sql.classes("routing") == {"billing": 1, "accounts": 1}


@pytest.mark.skipif(not shutil.which("npm"), reason="install Node.js 26 to test its example")
def test_the_node_script_trains_once_and_classifies(url, sql, tmp_path):
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "node")
    run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", url=url, cwd=folder)
    for text, label in [("election", "politics"), ("it's a market", "business")]:
        assert json.loads(run("node", "classify.mjs", text, url=url, cwd=folder))["label"] == label
    assert sum(sql.classes("news").values()) == 3


def test_the_recipe_predicts_for_any_writer_and_never_fails_the_write(sql, connect):
    role = f"role_{uuid.uuid4().hex}"
    sql((EXAMPLES / "predicted_label.sql").read_text())
    sql(f"CREATE ROLE {role}; GRANT ALL ON tickets TO {role}")
    writer = connect()
    writer(f"SET ROLE {role}")
    insert = "INSERT INTO tickets (subject, message, team) VALUES (%s, %s, %s) RETURNING predicted_label"

    assert writer.value(insert, "refund", "my invoice", "billing") is None
    writer(insert, "reset", "my password", "accounts")
    assert writer.value(insert, "invoice", None, None) == "billing"
    assert writer.value(insert, "password", "x" * 17_000_000, "accounts") == "accounts"
    assert (sql.classes("tickets"), writer.notices) == ({"billing": 1, "accounts": 1}, [])

    sql("SELECT nbsql.drop_model('tickets')")
    assert writer.value(insert, "invoice", None, None) is None
    assert writer.notices == ['no predicted_label: model "tickets" does not exist']


def test_the_recipe_does_not_make_serializable_writers_fail_each_other(sql, connect):
    sql((EXAMPLES / "predicted_label.sql").read_text())
    writers = [connect(), connect()]
    for writer in writers:
        writer("BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO tickets (subject, team) VALUES ('refund', 'billing')")
    for writer in writers:
        writer("COMMIT")
    assert sql.classes("tickets") == {"billing": 2}
