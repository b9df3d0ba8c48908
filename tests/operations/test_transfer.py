"""`export` and `restore`."""

import gzip
import stat

import pytest

from nbsql import Classifier
from nbsql.errors import SourceError
from nbsql.models import Settings
from tests.support import THREE_TOPICS, made_up_documents

DOCUMENTS = "SELECT key, label, body, source FROM nbsql.documents ORDER BY key"


@pytest.fixture
def exported(nb, tmp_path):
    nb.add_many(THREE_TOPICS)
    nb.export(tmp_path / "model")
    return tmp_path / "model"


def test_settings_fit_keys_and_corrections_move_to_another_database(nb, sql, new_database, connect, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in made_up_documents(300, words=4)))
    nb.create(Settings(stem="english", ngrams=3))
    nb.import_source(rows)
    nb.relabel("c1", keys=[sql.value("SELECT min(key) FROM nbsql.documents WHERE label = 'c0'")])
    sql("INSERT INTO nbsql.documents VALUES ('default', '', 'c0', %s)", 'odd\r\n\u2028 "text" \\u0000 \x01 😀')
    assert nb.export(tmp_path / "model") == 301

    url = new_database()
    with Classifier(url) as copy:
        assert copy.restore(tmp_path / "model") == 301
        assert (copy.status().settings, copy.status().tuned_documents) == (nb.status().settings, 300)
        assert copy.import_source(rows, tune=False).changed == 0
    other = connect(url)
    assert (other(DOCUMENTS), other.differences()) == (sql(DOCUMENTS), [])
    assert other.scores("w1 w41") == pytest.approx(sql.scores("w1 w41"), rel=1e-12)


def test_only_its_owner_can_read_an_export(exported):
    assert stat.S_IMODE(exported.stat().st_mode) == 0o600


def test_a_model_without_documents_moves_too(nb, tmp_path):
    nb.create(Settings(method="presence"))
    assert nb.export(tmp_path / "model") == 0
    nb.drop()
    assert (nb.restore(tmp_path / "model"), nb.status().settings.method) == (0, "presence")


def edited(old, new):
    return lambda data: gzip.compress(gzip.decompress(data).replace(old, new))


def without_line(number):
    def damage(data):
        lines = gzip.decompress(data).splitlines(keepends=True)
        del lines[number]
        return gzip.compress(b"".join(lines))

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        pytest.param(lambda data: b"", "not a whole file", id="empty"),
        pytest.param(lambda data: b"text,label\n", "not a whole file", id="a table"),
        pytest.param(lambda data: data[:-20], "not a whole file", id="truncated"),
        pytest.param(lambda data: data[:-8] + bytes(4) + data[-4:], "not a whole file", id="checksum"),
        pytest.param(without_line(0), "not a whole file", id="no header"),
        pytest.param(without_line(2), "not a whole file", id="a document short"),
        pytest.param(without_line(-1), "not a whole file", id="no trailer"),
        pytest.param(edited(b'"label": "2"', b'"label": '), "not a whole file", id="bad JSON"),
        pytest.param(edited(b'"label": "2"', b'"label": null'), "not a whole file", id="no label"),
        pytest.param(edited(b'"fit": null', b'"fit": [1]'), "not a whole file", id="bad fit"),
        pytest.param(edited(b'"version": 1', b'"version": 2'), "upgrade nbsql", id="newer"),
    ],
)
def test_a_file_that_cannot_be_restored_is_refused_and_changes_nothing(nb, sql, exported, damage, message):
    exported.write_bytes(damage(exported.read_bytes()))
    nb.add("since then", "4")
    before = sql(DOCUMENTS)
    with pytest.raises(SourceError, match=message):
        nb.restore(exported, replace=True)
    assert (sql(DOCUMENTS), sql.differences()) == (before, [])


def test_restoring_over_a_model_needs_consent(cli, sql):
    sql.learn(THREE_TOPICS, "news")
    cli("export", "file", "--model", "news")
    sql.learn([("since then", "4")], "news")
    assert "--yes" in cli.error("restore", "file")
    assert "No such file" in cli.error("restore", "mistyped", "--model", "news")
    cli("restore", "file", "--model", "copy")
    assert (len(sql.classes("news")), len(sql.classes("copy"))) == (4, 3)
    cli("restore", "file", "--yes")
    assert sql.term_counts("news") == sql.term_counts("copy")


def test_a_restore_does_not_stop_a_table_from_training(cli, sql):
    sql("""CREATE TABLE tickets (id int PRIMARY KEY, body text, label text);
           INSERT INTO tickets VALUES (1, 'one', 'a'); SELECT nbsql.attach('tickets')""")
    cli("export", "file")
    assert "learns from public.tickets" in cli.error("restore", "file", "--yes")
    sql("UPDATE tickets SET label = 'b'")
    assert sql.classes() == {"b": 1}
    cli("detach", "tickets")
    cli("restore", "file", "--yes")
    assert sql.classes() == {"a": 1}
    cli("attach", "tickets")
    assert (sql.classes(), sql.differences()) == ({"b": 1}, [])


def test_an_export_replaces_only_an_earlier_export(nb, tmp_path):
    nb.add("text", "a")
    assert [nb.export(tmp_path / "model"), nb.export(tmp_path / "model")] == [1, 1]
    (data := tmp_path / "data.csv").write_text("text,label")
    with pytest.raises(SourceError, match="no earlier export"):
        nb.export(data)
    assert data.read_text() == "text,label"
