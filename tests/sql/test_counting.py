import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import METHODS

texts = st.lists(st.sampled_from(["cheap", "pills", "meeting", "now", "é", "!"]), max_size=5).map(" ".join)
labels, keys = st.sampled_from("abc"), st.sampled_from("1234")
UPSERT = """INSERT INTO nbsql.documents (key, label, body, model) VALUES (%s, %s, %s, %s)
            ON CONFLICT (model, key) DO UPDATE SET label = excluded.label, body = excluded.body"""
statements = st.one_of(
    st.tuples(st.just(UPSERT), keys, labels, texts),
    st.tuples(st.just("INSERT INTO nbsql.documents (label, body, model) VALUES (%s, %s, %s)"), labels, texts),
    st.tuples(st.just("UPDATE nbsql.documents SET label = %s WHERE label = %s AND model = %s"), labels, labels),
    st.tuples(st.just("UPDATE nbsql.documents SET body = %s WHERE key = %s AND model = %s"), texts, keys),
    st.tuples(st.just("DELETE FROM nbsql.documents WHERE key = %s AND model = %s"), keys),
    st.tuples(st.just("DELETE FROM nbsql.documents WHERE label = %s AND model = %s"), labels),
)
transactions = st.tuples(
    st.sampled_from(["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]),
    st.lists(st.tuples(statements, st.sampled_from(["RELEASE", "RELEASE", "RELEASE", "ROLLBACK TO"])), max_size=4),
    st.sampled_from(["COMMIT", "COMMIT", "ROLLBACK"]),
)
model_numbers = itertools.count()


def assert_equals_a_fresh_model(sql, model, method):
    fresh = f"fresh {next(model_numbers)}"
    sql("SELECT nbsql.create_model(%s, %s)", fresh, method)
    sql.learn(sql("SELECT body, label FROM nbsql.documents WHERE model = %s", model), fresh)
    assert sql.term_counts(model) == sql.term_counts(fresh)
    assert sql.classes(model) == sql.classes(fresh)
    assert sql.scores("cheap pills now é", model) == pytest.approx(sql.scores("cheap pills now é", fresh), abs=1e-12)
    assert sql.differences(model) == []


@pytest.mark.parametrize("method", METHODS)
@given(history=st.lists(transactions, min_size=2, max_size=5))
def test_any_history_of_writes_gives_the_model_of_the_surviving_documents(sql, method, history):
    model = f"model {next(model_numbers)}"
    sql("SELECT nbsql.create_model(%s, %s)", model, method)
    for number, (isolation, steps, ending) in enumerate(history, 1):
        sql(f"BEGIN ISOLATION LEVEL {isolation}")
        for (statement, *values), savepoint_ending in steps:
            sql("SAVEPOINT step")
            sql(statement, *values, model)
            sql(f"{savepoint_ending} step")
        if number == len(history):
            assert_equals_a_fresh_model(sql, model, method)  # with the changes still pending
        sql(ending)
    assert_equals_a_fresh_model(sql, model, method)


def test_counts_are_occurrences_or_documents_by_method(sql):
    for method in METHODS:
        sql("SELECT nbsql.create_model(%s, %s)", method, method)
        sql.learn([("a a a", "x"), ("a", "x")], method)
    counts = {method: sql.term_counts(method)["a", "x"] for method in METHODS}
    assert counts == {"weighted": 2, "presence": 2, "multinomial": 4, "complement": 4}


def test_deleting_twice_matches_nothing_and_leaves_nothing(sql):
    sql("INSERT INTO nbsql.documents (key, label, body) VALUES ('1', 'spam', 'cheap pills')")
    assert [sql("DELETE FROM nbsql.documents WHERE key = %s", key) for key in "119"] == [1, 0, 0]
    assert (sql.term_counts(), sql.classes(), sql.differences()) == ({}, {}, [])


def test_relabelling_back_and_forth_does_not_drift(sql):
    sql.learn([("cheap pills", "ham")])
    for label in ("spam", "ham"):
        sql("UPDATE nbsql.documents SET label = %s", label)
    sql("UPDATE nbsql.documents SET label = 'spam', body = 'cheap now'")
    assert sql.term_counts() == {("cheap", "spam"): 1, ("now", "spam"): 1, ("cheap now", "spam"): 1}
    assert_equals_a_fresh_model(sql, "default", "weighted")


def test_copy_trains_several_models_at_once(sql):
    with sql.connection.cursor().copy("COPY nbsql.documents (model, label, body) FROM STDIN") as copy:
        copy.write("one\ta\tred\ntwo\tb\tblue\none\ta\tred\n")
    assert (sql.term_counts("one"), sql.term_counts("two")) == ({("red", "a"): 2}, {("blue", "b"): 1})


def test_a_document_moved_to_another_model_is_counted_by_that_models_settings(sql):
    sql("SELECT nbsql.create_model('stems', stem => 'english')")
    sql.learn([("running", "a")])
    sql("UPDATE nbsql.documents SET model = 'stems'")
    assert (sql.term_counts(), sql.term_counts("stems")) == ({}, {("run", "a"): 1})


def test_merge_keeps_the_counts_exact(sql):
    if sql.connection.info.server_version < 150000:
        pytest.skip("MERGE came with PostgreSQL 15")
    sql("INSERT INTO nbsql.documents (key, label, body) VALUES ('1', 'a', 'one'), ('2', 'a', 'two')")
    sql("""MERGE INTO nbsql.documents d USING (VALUES ('1'), ('2'), ('3')) s (key) ON d.key = s.key
           WHEN MATCHED AND d.key = '1' THEN DELETE
           WHEN MATCHED THEN UPDATE SET label = 'b'
           WHEN NOT MATCHED THEN INSERT (key, label, body) VALUES (s.key, 'c', 'three')""")
    assert sql.term_counts() == {("two", "b"): 1, ("three", "c"): 1}


def test_a_keyless_insert_is_always_a_new_document(sql):
    sql.learn([("same", "a")] * 2)
    assert sql.classes() == {"a": 2}


def test_a_publication_of_all_tables_fails_no_write(sql):
    sql("CREATE PUBLICATION everything FOR ALL TABLES")
    sql.learn([("one", "a"), ("two", "b")])
    sql("DELETE FROM nbsql.documents WHERE label = 'a'")
    sql("SELECT nbsql.rebuild(ngrams => 1)")
    assert (sql.classes(), sql.differences()) == ({"b": 1}, [])


def test_a_document_that_was_never_counted_is_never_subtracted(sql):
    sql.learn([("one", "a")])
    sql("SET session_replication_role = replica")
    sql.learn([("two", "a")])
    sql("RESET session_replication_role")
    sql("UPDATE nbsql.documents SET label = 'b' WHERE body = 'two'")
    sql("DELETE FROM nbsql.documents WHERE body = 'two'")
    assert (sql.classes(), sql.differences()) == ({"a": 1}, [])


def test_a_transaction_may_turn_read_only_after_a_write(sql):
    sql("BEGIN; INSERT INTO nbsql.documents (label, body) VALUES ('a', 'one'); SET TRANSACTION READ ONLY; COMMIT")
    assert (sql.classes(), sql.differences()) == ({"a": 1}, [])
