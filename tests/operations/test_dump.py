"""pg_dump, and restoring what it wrote."""

import subprocess
import uuid

import pytest

from nbsql.database.embedded import Server
from tests.support import made_up_documents

TEXT = "w1 w41 w82 Running Straße भारत"
MODELS = ["default", "stemmed", "tickets"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def copy_of(server, url, new_database, connect):
    """Restores a plain dump of the test's database, and connects to the copy."""

    def restore():
        target = new_database()
        run(server.bin / "psql", "-X", "-v", "ON_ERROR_STOP=1", target, input=run(server.bin / "pg_dump", url))
        return connect(target)

    return restore


@pytest.fixture
def original(sql, nb, connect):
    """Tuned, stemmed and attached models, with counts that are still pending."""
    sql("SELECT nbsql.create_model('stemmed', 'multinomial', stem => 'english')")
    sql.learn([(TEXT, "a"), ("dogs run", "b")], "stemmed")
    sql.learn(made_up_documents(300, words=4))
    nb.tune()
    sql("""CREATE TABLE tickets (id int PRIMARY KEY, body text, label text) PARTITION BY RANGE (id);
           CREATE TABLE early PARTITION OF tickets FOR VALUES FROM (0) TO (10);
           SELECT nbsql.attach('tickets', model => 'tickets');
           CREATE TABLE late PARTITION OF tickets FOR VALUES FROM (10) TO (20);
           INSERT INTO tickets VALUES (1, 'w1', 'a'), (11, 'w41', 'b')""")
    late = connect()
    late("BEGIN ISOLATION LEVEL REPEATABLE READ")
    late.learn([(TEXT, "c0")])
    sql.learn([("w1", "c1")])
    late("COMMIT")
    assert sql.value("SELECT count(*) FROM nbsql._pending") == 1
    return sql


def assert_same_and_still_training(original, copy):
    for model in MODELS:
        assert copy.scores(TEXT, model) == pytest.approx(original.scores(TEXT, model), rel=1e-12)
    for sql in (original, copy):
        for model in [*MODELS, "new"]:
            sql.learn([(TEXT, "added")], model)
        sql("DELETE FROM nbsql.documents WHERE label IN ('c0', 'b') AND source IS NULL")
        sql("INSERT INTO late VALUES (12, 'w82', 'c'); INSERT INTO early VALUES (2, 'w1', 'c')")
        sql("DELETE FROM tickets WHERE id = 1")
    for model in [*MODELS, "new"]:
        assert (copy.term_counts(model), copy.differences(model)) == (original.term_counts(model), [])


def test_a_plain_dump_restores_to_the_same_scores_and_keeps_training(original, copy_of):
    assert_same_and_still_training(original, copy_of())


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]])
def test_data_restored_into_an_installed_schema_is_counted_once(server, url, original, new_database, connect, options):
    target = new_database()
    run(server.bin / "psql", "-X", target, input=run(server.bin / "pg_dump", "--schema-only", url))
    data = run(server.bin / "pg_dump", "--data-only", *options, url)
    loading = subprocess.run([server.bin / "psql", "-X", target], input=data, capture_output=True, text=True)
    assert ("--disable-triggers" in loading.stderr) == (not options)
    assert_same_and_still_training(original, connect(target))


def test_a_parallel_dump_restores_into_the_newest_major(url, original, connect, tmp_path):
    newest = Server(tmp_path / "newest", 18, {"fsync": "off"})
    try:
        target = newest.start()
        run(newest.bin / "pg_dump", "--format=directory", "--jobs=2", "--file", tmp_path / "dump", url)
        run(newest.bin / "pg_restore", "--jobs=2", "--dbname", target, tmp_path / "dump")
        assert_same_and_still_training(original, connect(target))
    finally:
        newest.stop()


@pytest.fixture
def tickets(sql):
    sql("""CREATE TABLE tickets (id int PRIMARY KEY, first int, second int, body text, label text);
           ALTER TABLE tickets DROP first; SELECT nbsql.attach('tickets')""")


def test_renamed_columns_are_followed_across_a_restore(sql, tickets, copy_of):
    sql("ALTER TABLE tickets RENAME body TO message")
    copy = copy_of()
    copy("ALTER TABLE tickets RENAME label TO team; ALTER TABLE tickets RENAME TO cases")
    copy("INSERT INTO cases VALUES (1, 0, 'one', 'a')")
    assert (copy.term_counts(), copy.differences()) == ({("one", "a"): 1}, [])


def test_a_column_that_a_restore_moves_into_a_renamed_ones_place_is_not_learned_from(sql, tickets, copy_of):
    sql("ALTER TABLE tickets DROP second, ADD other text; ALTER TABLE tickets RENAME label TO team")
    copy = copy_of()
    copy("INSERT INTO tickets VALUES (1, 'one', 'a', 'no label')")
    assert copy.classes() == {}
    assert copy.notices == ['nbsql is not learning from public.tickets: its column "label" is gone']


def test_access_and_the_privacy_of_attached_text_survive_a_restore(sql, tickets, copy_of):
    role = f"role_{uuid.uuid4().hex}"
    sql(
        f"CREATE ROLE {role}; SELECT nbsql.grant_access('{role}', 'train'); INSERT INTO tickets VALUES (1, 0, 'x', 'a')"
    )
    copy = copy_of()
    copy(f"SET ROLE {role}")
    copy.learn([("own", "b")])
    assert (copy.classes(), copy("SELECT body FROM nbsql.documents")) == ({"a": 1, "b": 1}, [("own",)])
