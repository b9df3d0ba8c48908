"""Connections take turns in a fixed order. Each has a lock timeout, so a wait that is not promised is an error."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from psycopg import errors

from nbsql import Classifier
from tests.support import METHODS, THREE_TOPICS, Sql, made_up_documents

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
every_level = pytest.mark.parametrize("level", LEVELS)
UPSERT = """INSERT INTO nbsql.documents (key, label, body) VALUES (%s, %s, %s)
            ON CONFLICT (model, key) DO UPDATE SET label = excluded.label, body = excluded.body"""


@pytest.fixture(autouse=True)
def trained(sql):
    sql.learn(THREE_TOPICS)


@pytest.fixture
def begin(connect):
    """A new connection, in a transaction that has its snapshot."""

    def begin(level="READ COMMITTED", lock_timeout="2s"):
        other = connect()
        other(f"SET lock_timeout = '{lock_timeout}'; BEGIN ISOLATION LEVEL {level}; SELECT")
        return other

    return begin


@pytest.fixture
def blocked(sql):
    """Starts a statement, and returns its future once it is waiting."""
    with ThreadPoolExecutor() as pool:

        def start(other, statement):
            pid = other.connection.info.backend_pid
            running = pool.submit(other, statement)
            while not sql(
                "SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event_type IN ('Lock', 'Timeout')", pid
            ):
                assert not running.done(), running.result()
                time.sleep(0.005)
            return running

        yield start


def commit(*connections):
    for connection in connections:
        connection("COMMIT")
        assert connection.notices == []


def backlog(sql):
    return sql.value("SELECT count(*) FROM nbsql._pending")


def predicate_locks(sql):
    return set(
        sql("""SELECT relation::regclass::text, locktype FROM pg_locks WHERE mode = 'SIReadLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())""")
    )


@every_level
def test_writers_of_the_same_words_in_opposite_orders_neither_wait_nor_fail(sql, begin, level):
    one, two = begin(level), begin(level)
    one.learn([("alpha", "1")])
    two.learn([("beta", "new")])
    one.learn([("beta", "new")])
    two.learn([("alpha", "1")])
    commit(two, one)
    assert sql.classes() == {"1": 3, "2": 1, "3": 1, "new": 2}
    assert sql.differences() == []


@every_level
def test_writers_of_two_models_in_opposite_orders_neither_wait_nor_fail(sql, begin, level):
    sql.learn(THREE_TOPICS, "other")
    one, two = begin(level), begin(level)
    for first, second in [("default", "other"), ("other", "default")]:
        one.learn([("law", "2")], first)
        two.learn([("law", "2")], second)
    commit(one, two)
    for model in ("default", "other"):
        assert sql.term_counts(model)["law", "2"] == 3
        assert sql.differences(model) == []


@every_level
def test_a_snapshot_counts_exactly_the_documents_that_it_sees(sql, begin, level):
    reader, writer = begin(level), begin()
    before = reader.scores("election market")
    writer.learn([("election market", "new")])
    writer("DELETE FROM nbsql.documents WHERE label = '1'")
    assert reader.scores("election market") == before
    assert writer.differences() == []
    commit(writer)
    after = sql.scores("election market")
    assert after.keys() == {"2", "3", "new"}
    assert reader.scores("election market") == (after if level == "READ COMMITTED" else before)
    assert reader.differences() == []


@every_level
@pytest.mark.parametrize("last_statement", ["SELECT", "SET CONSTRAINTS ALL IMMEDIATE"])
def test_an_idle_writer_keeps_nobody_from_writing_or_folding(sql, begin, level, last_statement):
    idle = begin(level)
    for _ in range(2):
        idle.learn([("election law", "2")])
        idle(last_statement)
    busy = begin(level)
    busy.learn([("election law", "2")])
    commit(busy)
    assert backlog(sql) == 0
    commit(idle)
    assert sql.term_counts()["law", "2"] == 4
    assert sql.differences() == []


@every_level
def test_what_a_savepoint_undoes_is_not_counted(sql, begin, level):
    writer = begin(level)
    for model in ("default", "new"):
        writer("SAVEPOINT attempt")
        writer.learn([("undone", "1")], model)
        writer("ROLLBACK TO attempt")
        writer.learn([("kept", "1")], model)
        writer("SAVEPOINT attempt; DELETE FROM nbsql.documents; ROLLBACK TO attempt")
        writer.learn([("kept", "1")], model)
    commit(writer)
    assert sql.term_counts("new") == {("kept", "1"): 2}
    assert sql.classes()["1"] == 3
    assert (backlog(sql), sql.differences(), sql.differences("new")) == (0, [], [])


@pytest.mark.parametrize("level", LEVELS[:2])
def test_updates_and_deletes_of_different_keys_neither_wait_nor_fail(sql, begin, level):
    one, two = begin(level), begin(level)
    one("UPDATE nbsql.documents SET label = '3' WHERE label = '1'")
    two("DELETE FROM nbsql.documents WHERE label = '2'")
    commit(two, one)
    assert (sql.classes(), sql.differences()) == ({"3": 2}, [])


@pytest.mark.parametrize("method", METHODS)
def test_scores_and_vocabulary_are_the_same_before_and_after_a_fold(sql, begin, method):
    sql("SELECT nbsql.rebuild(method => %s)", method)
    writer = begin()
    writer.learn([("fresh election words", "new"), ("market", "2")])
    writer("DELETE FROM nbsql.documents WHERE label = '1'")
    text, vocabulary = "fresh market theorem law", "SELECT nbsql._vocabulary('default')"
    pending = writer.scores(text), writer.value(vocabulary)
    assert backlog(writer) > 0
    commit(writer)
    assert backlog(sql) == 0
    assert pending == (pytest.approx(sql.scores(text)), sql.value("SELECT count(*) FROM nbsql._terms"))


def test_a_serializable_writer_has_a_predicate_lock_on_its_models_row_alone(sql, begin):
    begin("SERIALIZABLE")  # keeps the locks of those that commit
    sql("ANALYZE")
    one, two = begin("SERIALIZABLE"), begin("SERIALIZABLE")
    for number, writer in enumerate([one, two]):
        writer(UPSERT, str(number), "1", "first text")
        writer(UPSERT, str(number), "2", "second text")
    commit(one, two)
    last = begin("SERIALIZABLE")
    last.learn([("text", "3")])
    commit(last)
    assert backlog(sql) == 0
    assert predicate_locks(sql) == {("nbsql._models", "tuple")}


@pytest.mark.parametrize("with_readers", [False, True])
def test_the_backlog_stays_small_when_every_writer_is_serializable_and_new(url, sql, with_readers):
    for _ in range(5):
        with Sql(url) as reader, Sql(url) as one, Sql(url) as two, Sql(url) as three:
            reader("BEGIN ISOLATION LEVEL SERIALIZABLE")
            for writer in (one, two, three):
                writer("BEGIN ISOLATION LEVEL SERIALIZABLE")
                writer.learn([("election law", "2")])
                if with_readers:
                    assert reader.value("SELECT nbsql.classify('election law')") == "2"
            commit(three, one, two, reader)
        # Only the first to commit has a snapshot that is new enough to fold.
        assert backlog(sql) == 2
    assert (sql.classes()["2"], sql.differences()) == (16, [])


@every_level
def test_first_writes_to_different_new_models_fail_neither_each_other_nor_other_writers(sql, begin, level):
    reader, old, one, two = (begin(level) for _ in range(4))
    reader.scores("law")
    old.learn([("law", "2")])
    one.learn(THREE_TOPICS, "one")
    two.learn(THREE_TOPICS, "two")
    one.learn(THREE_TOPICS, "one")
    commit(two, one, old, reader)
    assert sql.value("SELECT count(*) FROM nbsql.documents") == 13
    assert sql.differences("one") == sql.differences("two") == []


def test_a_second_first_write_to_one_model_waits_and_then_joins_it(sql, begin, blocked):
    one = begin()
    one.learn([("a", "x")], "new")
    two = blocked(begin(lock_timeout=0), "INSERT INTO nbsql.documents VALUES ('new', 'k', 'x', 'a'); COMMIT")
    commit(one)
    two.result()
    assert sql.term_counts("new") == {("a", "x"): 2}


@pytest.mark.parametrize("table", ["nbsql.documents", "plain"])
def test_serializable_searches_for_nearby_keys_conflict_with_inserts_as_in_any_table(sql, begin, table):
    sql("CREATE TABLE plain (LIKE nbsql.documents INCLUDING ALL)")
    sql(f"INSERT INTO {table} (key, label, body) VALUES ('a', '1', 'text'), ('b', '1', 'text')")

    def race(*statements):
        writers = {key: begin("SERIALIZABLE") for key in "ab"}
        for statement in statements:
            for key, writer in writers.items():
                writer("SET LOCAL enable_seqscan = off")
                writer(statement, key)
        commit(*writers.values())

    race(f"UPDATE {table} SET label = '2' WHERE model = 'default' AND key = %s")
    with pytest.raises(errors.SerializationFailure):
        race(
            f"DELETE FROM {table} WHERE model = 'default' AND key = %s",
            f"INSERT INTO {table} (key, label, body) VALUES (%s || '2', '1', 'text')",
        )


@every_level
def test_a_rebuild_neither_waits_for_writers_nor_holds_them_up(sql, begin, level):
    early, late, rebuilder = begin(level), begin(level), begin()
    early.learn([("early", "1")])
    early("DELETE FROM nbsql.documents WHERE label = '3'")
    rebuilder("SELECT nbsql.rebuild()")
    late.learn([("late", "new")])
    commit(late)
    assert sql.differences() == []
    commit(rebuilder, early)
    assert (sql.classes(), sql.differences()) == ({"1": 2, "2": 1, "new": 1}, [])


@every_level
@pytest.mark.parametrize("method", ["weighted", "multinomial"])
def test_tuning_and_relabelling_leave_open_writers_alone(url, sql, begin, level, method):
    sql("SELECT nbsql.create_model('m', %s)", method)
    sql.learn(made_up_documents(300, words=4), "m")
    started, unstarted = begin(level), begin(level)
    started.learn([("w1 w2", "c0")], "m")
    with Classifier(f"{url}&options=-clock_timeout%3D2s", "m") as nb:
        nb.tune()
        assert nb.relabel("renamed", label="c0") > 0
    for writer in (started, unstarted):
        writer.learn([("w1 w2", "c0")], "m")
    commit(started, unstarted)
    assert (sql.classes("m")["c0"], sql.differences("m")) == (3, [])


def test_new_settings_wait_for_writers_but_not_for_readers_and_apply_to_every_document(sql, begin, blocked):
    writer, rebuilder = begin(), begin(lock_timeout=0)
    writer.learn([("running", "1")])
    rebuilding = blocked(rebuilder, "SELECT nbsql.rebuild(stem => 'english')")
    queued = blocked(begin(lock_timeout=0), "INSERT INTO nbsql.documents (label, body) VALUES ('1', 'runs'); COMMIT")
    writer.learn([("running", "1")])
    commit(writer)
    rebuilding.result()
    assert begin("READ COMMITTED READ ONLY").value("SELECT nbsql.classify('running')") == "1"
    commit(rebuilder)
    queued.result()
    assert (sql.term_counts()["run", "1"], sql.differences()) == (3, [])


def test_two_changes_of_settings_take_turns(sql, begin, blocked):
    writer = begin()
    writer.learn([("running", "1")])
    changes = [
        blocked(begin(lock_timeout=0), f"SELECT nbsql.rebuild({setting}); COMMIT")
        for setting in ("stem => 'english'", "ngrams => 3")
    ]
    commit(writer)
    for change in changes:
        change.result()
    assert (sql("SELECT stem, ngrams FROM nbsql.models"), sql.differences()) == ([("english", 3)], [])


@pytest.mark.parametrize("level", LEVELS[1:])
def test_a_snapshot_from_before_new_settings_scores_as_before_and_cannot_write(sql, begin, level):
    inserter, deleter = begin(level), begin(level)
    before = sql.scores("law")
    sql("SELECT nbsql.rebuild(method => 'presence')")
    assert inserter.scores("law") == before
    with pytest.raises(errors.SerializationFailure):
        inserter.learn([("law", "2")])
    with pytest.raises(errors.SerializationFailure):
        deleter("DELETE FROM nbsql.documents")
    assert sql.differences() == []


@every_level
def test_a_write_that_began_before_a_drop_fails_or_starts_the_model_anew(sql, begin, level):
    writer = begin(level)
    sql("SELECT nbsql.drop_model('default')")
    with suppress(errors.SerializationFailure):
        writer.learn([("law", "new")])
    commit(writer)
    assert sql.classes() == ({} if level == "REPEATABLE READ" else {"new": 1})
    assert (backlog(sql), sql.differences()) == (0, [])


def test_dropping_a_model_and_writing_to_another_do_not_wait_for_each_other(sql, begin):
    sql.learn(THREE_TOPICS, "doomed")
    early, dropper, late = begin(), begin(), begin()
    early.learn([("law", "2")])
    dropper("SELECT nbsql.drop_model('doomed')")
    late.learn([("law", "2")])
    commit(late, early)
    assert (sql.classes()["2"], backlog(sql)) == (3, 0)


def test_eight_writers_adding_and_relabelling_shared_words_never_deadlock(sql, connect):
    def write(number):
        writer = connect()
        words = [f"w{n}" for n in range(30)][:: 1 if number % 2 else -1]
        for turn in range(8):
            writer(f"BEGIN ISOLATION LEVEL {LEVELS[number % 3]}")
            for part in range(1 + turn % 3):
                writer(UPSERT, f"{number}.{part}", f"c{(turn + number) % 3}", " ".join(words[turn:]))
            commit(writer)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert (sum(sql.classes().values()), sql.differences()) == (27, [])


def test_scoring_beside_an_uncommitted_import_neither_writes_nor_waits_nor_scans_the_terms(sql, begin):
    sql.learn(made_up_documents(200))
    before = sql.scores("w1 w41")
    begin().learn(made_up_documents(500, seed=1))
    reader = begin("READ COMMITTED READ ONLY", lock_timeout="1ms")
    assert reader.scores("w1 w41") == before
    assert reader.value("SELECT pg_current_xact_id_if_assigned()") is None
    scans = "SELECT seq_scan, idx_tup_fetch BETWEEN 1 AND 100 FROM pg_stat_xact_all_tables WHERE relname = '_terms'"
    assert reader(scans) == [(0, True)]


def test_two_first_imports_that_fold_the_same_terms_add_up(sql, begin, blocked):
    sql("SELECT nbsql.create_model('new', 'multinomial')")
    for shards in (2, 3):
        sql(f"""BEGIN; SET LOCAL nbsql.shards = {shards};
                INSERT INTO nbsql.documents (model, label, body) VALUES ('new', 'a', 'a b c d e f g h'); COMMIT""")
    sql("SELECT nbsql._fold_now('new', true)")
    first = begin()
    first("SELECT nbsql._fold_shard('new', 1), nbsql._fold_shard('new', 2)")
    second = blocked(begin(lock_timeout=0), "SELECT nbsql._fold_shard('new', 3); COMMIT")
    commit(first)
    second.result()
    assert (set(sql.term_counts("new").values()), sql.differences("new")) == ({2}, [])
    assert sql.value("SELECT count(*) FROM nbsql._pending") == 0
