"""Verifying, rebuilding, emptying and dropping."""

import pytest
from psycopg import errors

from tests.support import METHODS, THREE_TOPICS, made_up_documents

UNSEEN = "SET session_replication_role = replica; {}; RESET session_replication_role"
TABLES = ["documents", "_totals", "_terms", "_pending", "_handovers", "_fits"]
JUNK = """INSERT INTO nbsql.documents (source, label, body)
          SELECT %s::text, mod(n, 3), concat_ws(' ', left(md5(%s || 'a' || n), 9), left(md5(%s || 'b' || n), 9))
          FROM generate_series(1, 1000) n"""


def row_counts(sql):
    return {table: sql.value(f"SELECT count(*) FROM nbsql.{table}") for table in TABLES}


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE nbsql._terms SET lone_mass = 1 WHERE term = 'law'", "term count"),
        ("UPDATE nbsql._terms SET lone_class = 9 WHERE term = 'law'", "term count"),
        ("UPDATE nbsql._terms SET term = 'stray' WHERE term = 'law'", "term count"),
        ("DELETE FROM nbsql._terms WHERE term = 'law'", "term count"),
        ("UPDATE nbsql._totals SET documents[1] = 7", "class total"),
        ("UPDATE nbsql._totals SET pairs[1] = 77", "class total"),
        ("DELETE FROM nbsql._totals", "class total"),
        ("UPDATE nbsql._totals SET vocabulary = 1", "vocabulary size"),
        ("INSERT INTO nbsql._pending VALUES (0, 1, 1, 1, 1, 1, '1')", "class total"),
        (UNSEEN.format("DELETE FROM nbsql.documents WHERE label = '1'"), "class total"),
        (UNSEEN.format("INSERT INTO nbsql.documents (label, body) VALUES ('1', 'law')"), "class total"),
        (UNSEEN.format("UPDATE nbsql.documents SET body = 'law'"), "document tokens"),
        (UNSEEN.format("UPDATE nbsql.documents SET _tokens = 'law'"), "document tokens"),
    ],
)
def test_verify_finds_damage_and_rebuild_mends_it(sql, damage, problem):
    sql.learn(THREE_TOPICS)
    sql(damage)
    assert problem in {row[0] for row in sql.differences()}
    sql("SELECT nbsql.rebuild()")
    assert sql.differences() == []
    sql.learn(sql("SELECT body, label FROM nbsql.documents"), "fresh")
    assert sql.scores("election law") == pytest.approx(sql.scores("election law", "fresh"))


def test_the_command_line_fails_on_damage_until_it_is_mended(sql, cli):
    sql.learn(THREE_TOPICS)
    sql("DELETE FROM nbsql._terms WHERE term = 'law'")
    assert "law" in cli("verify", status=1).stdout
    cli("rebuild")
    assert cli.json("verify")["sound"]


def test_no_term_is_left_over_when_a_document_from_before_stemming_is_deleted(sql):
    sql.learn([("running dogs", "a")])
    sql("SELECT nbsql.rebuild(stem => 'english')")
    assert {term for term, _ in sql.term_counts()} == {"run", "dog", "run dog"}
    sql("DELETE FROM nbsql.documents")
    assert (row_counts(sql)["_terms"], sql.classes(), sql.differences()) == (0, {}, [])


@pytest.mark.parametrize("method", METHODS)
def test_a_rebuild_with_another_method_equals_a_new_model(sql, method):
    sql("SELECT nbsql.create_model('default', 'presence'), nbsql.create_model('fresh', %s)", method)
    for model in ("default", "fresh"):
        sql.learn(made_up_documents(20), model)
    sql("SELECT nbsql.rebuild(method => %s)", method)
    assert sql.scores("w1 w1 w41") == pytest.approx(sql.scores("w1 w1 w41", "fresh"))


@pytest.mark.parametrize("call", ["rebuild()", "drop_model('default')"])
def test_maintenance_refuses_a_snapshot_that_could_miss_documents(sql, call):
    with pytest.raises(errors.DatabaseError) as refused:
        sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT nbsql.{call}")
    assert refused.value.sqlstate == "NB007"


def test_size_levels_off_when_documents_of_unique_words_come_and_go(sql):
    sql("SELECT nbsql.create_model('default', ngrams => 1)")
    size = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
              WHERE relnamespace = 'nbsql'::regnamespace AND relkind = 'r'"""
    sizes = []
    for turn in range(20):
        sql(JUNK, *[str(turn)] * 3)
        sql("DELETE FROM nbsql.documents WHERE source <> %s", str(turn))
        sql(f"VACUUM {', '.join(f'nbsql.{table}' for table in TABLES)}")
        sizes.append(int(sql.value(size)))
    assert max(sizes[15:]) < 1.2 * max(sizes[:10]), sizes
    assert (row_counts(sql)["_terms"], row_counts(sql)["_pending"], sql.differences()) == (2000, 0, [])


def test_truncate_empties_every_model_and_keeps_their_settings(sql):
    sql("SELECT nbsql.create_model('other', 'presence')")
    sql.learn(THREE_TOPICS, "other")
    sql("BEGIN")
    sql.learn(THREE_TOPICS)
    sql("TRUNCATE nbsql.documents")
    assert set(row_counts(sql).values()) == {0}
    sql.learn([("law", "new")])
    sql("COMMIT")
    assert (sql.term_counts(), sql.differences(), sql.classes("other")) == ({("law", "new"): 1}, [], {})
    assert sql.value("SELECT method FROM nbsql.models WHERE name = 'other'") == "presence"


def test_a_dropped_model_leaves_nothing_behind_and_its_name_free(sql):
    sql.learn(THREE_TOPICS)
    before = row_counts(sql)
    sql.learn(THREE_TOPICS, "doomed")
    sql("BEGIN")
    sql.learn(THREE_TOPICS, "doomed")
    sql("SELECT nbsql.drop_model('doomed'); COMMIT")
    assert (row_counts(sql), sql.differences()) == (before, [])
    sql.learn([("law", "new")], "doomed")
    assert sql.term_counts("doomed") == {("law", "new"): 1}


@pytest.mark.parametrize("edit", ["UPDATE nbsql.models SET ngrams = 1", "DELETE FROM nbsql.models"])
def test_not_even_the_owner_changes_settings_behind_the_counts(sql, edit):
    sql.learn([("x y z", "a")])
    with pytest.raises(errors.DatabaseError, match="read-only"):
        sql(edit)
