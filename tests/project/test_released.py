"""What users stored with a release has to open, whole, in every later one. Never regenerate the files in released/."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from nbsql import Classifier
from nbsql.database.database import Database
from tests.support import schema_of

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


def assert_whole(sql, model, expected):
    assert (sql.classes(model), sql.differences(model)) == (expected["classes"], [])
    for text, scores in expected["scores"].items():
        assert sql.scores(text, model) == pytest.approx(scores, abs=1e-9)
    sql.learn([("a new document", "new")], model)
    sql("DELETE FROM nbsql.documents WHERE model = %s AND label <> 'new'", model)
    assert (sql.classes(model), sql.differences(model)) == ({"new": 1}, [])


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_released_dump_upgrades_to_todays_schema_with_the_same_scores(release, server, url, new_database, connect):
    restored = new_database()
    dump = gzip.decompress((release / "dump.sql.gz").read_bytes())
    subprocess.run([server.bin / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", restored], input=dump, check=True)
    database = Database(restored)
    database.upgrade()
    database.close()

    assert schema_of(server, restored) == schema_of(server, url), "a change to migrations/sql needs a migration"
    sql = connect(restored)
    expected = json.loads((release / "expected.json").read_text())
    with sql.connection.transaction(force_rollback=True):
        sql("INSERT INTO tickets VALUES (100, 'still followed', 'later')")
        assert sql.classes("attached")["later"] == 1
    sql("SELECT nbsql.detach('tickets', 'attached')")
    for model in expected:
        assert_whole(sql, model, expected[model])


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_released_exports_restore_with_the_same_scores(release, url, sql):
    for model, expected in json.loads((release / "expected.json").read_text()).items():
        with Classifier(url, model) as nb:
            nb.restore(release / f"{model}.nbsql")
        assert_whole(sql, model, expected)
