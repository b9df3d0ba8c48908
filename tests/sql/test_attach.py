"""Training from a user's own table. What roles may do with one is in test_access.py."""

import pytest
from psycopg import errors

PARTITIONED = """
    CREATE TABLE parts (id int PRIMARY KEY, body text, label text) PARTITION BY RANGE (id);
    CREATE TABLE early (label text, body text, id int NOT NULL);
    ALTER TABLE parts ATTACH PARTITION early FOR VALUES FROM (0) TO (10);
    INSERT INTO parts VALUES (1, 'one', 'a');
    SELECT nbsql.attach('parts');
    CREATE TABLE late PARTITION OF parts FOR VALUES FROM (10) TO (20)"""


@pytest.fixture
def tickets(sql):
    sql("""CREATE TABLE tickets (id int PRIMARY KEY, body text, label text, note text);
           INSERT INTO tickets VALUES (1, 'one', 'a'), (2, 'two', 'b'), (3, 'three', NULL);
           SELECT nbsql.attach('tickets')""")


def learned(sql, model="default"):
    """Text -> label, of a model that has to be sound."""
    assert sql.differences(model) == []
    rows = sql("SELECT body, label FROM nbsql.documents WHERE model = %s", model)
    assert len(dict(rows)) == len(rows)
    return dict(rows)


@pytest.mark.parametrize("level", ["READ COMMITTED", "SERIALIZABLE"])
def test_existing_rows_train_and_so_does_every_later_change(sql, tickets, level):
    sql(f"SET default_transaction_isolation = '{level}'")
    for statement, expected in [
        ("SELECT", {"one": "a", "two": "b"}),
        ("INSERT INTO tickets VALUES (4, 'four', 'a')", {"one": "a", "two": "b", "four": "a"}),
        ("DELETE FROM tickets WHERE id IN (2, 4)", {"one": "a"}),
        ("UPDATE tickets SET label = CASE id WHEN 3 THEN 'c' END", {"three": "c"}),
        ("UPDATE tickets SET id = id + 10", {"three": "c"}),
        (
            "INSERT INTO tickets VALUES (13, 'x', 'x'), (5, 'five', 'a') ON CONFLICT (id) DO UPDATE SET body = 'new'",
            {"new": "c", "five": "a"},
        ),
        (
            "WITH old AS (DELETE FROM tickets RETURNING *) INSERT INTO tickets SELECT id, body, 'z' FROM old",
            {"one": "z", "new": "z", "five": "z"},
        ),
        ("TRUNCATE tickets", {}),
    ]:
        sql(statement)
        assert learned(sql) == expected, statement


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
@pytest.mark.parametrize("folded", [True, False])
def test_a_truncate_that_cannot_see_every_document_fails(sql, connect, tickets, level, folded):
    if not folded:
        connect()("BEGIN; SELECT nbsql._wait_to_fold('default')")
    old = connect()
    old(f"BEGIN ISOLATION LEVEL {level}; SELECT")
    sql("INSERT INTO tickets VALUES (4, 'four', 'a')")
    with pytest.raises(errors.SerializationFailure):
        old("TRUNCATE tickets")
    old("ROLLBACK")
    old(f"BEGIN ISOLATION LEVEL {level}; TRUNCATE tickets; COMMIT")
    assert learned(sql) == {}


def test_truncating_a_table_keeps_the_models_other_documents(sql, tickets):
    sql.learn([("by hand", "a")])
    sql("TRUNCATE tickets")
    assert learned(sql) == {"by hand": "a"}


def test_rows_that_swap_their_labels_or_keys_are_followed(sql):
    sql("""CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, body text, label text);
           INSERT INTO t VALUES (1, 'one', 'a'), (2, 'two', 'b'); SELECT nbsql.attach('t');
           UPDATE t SET label = translate(label, 'ab', 'ba'); UPDATE t SET id = 3 - id""")
    assert learned(sql) == {"one": "b", "two": "a"}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (
            """WITH old AS (DELETE FROM tickets WHERE id = 1 RETURNING id)
               INSERT INTO tickets SELECT 1, 'new', 'c' WHERE EXISTS (TABLE old)""",
            {"new": "c"},
        ),
        (
            "WITH new AS (INSERT INTO tickets VALUES (4, 'four', 'inbox') RETURNING id) SELECT route(id) FROM new",
            {"one": "a", "four": "routed"},
        ),
    ],
)
def test_writes_whose_triggers_fire_out_of_order_leave_the_last_row(sql, tickets, statement, expected):
    sql("CREATE FUNCTION route(int) RETURNS void LANGUAGE sql AS $$UPDATE tickets SET label = 'routed' WHERE id = $1$$")
    sql(statement)
    assert learned(sql) == {"two": "b"} | expected


def test_rows_that_share_a_deferred_key_for_a_while_both_stay_learned(sql):
    sql("""CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, body text, label text);
           INSERT INTO t VALUES (1, 'one', 'a'), (2, 'two', 'b'); SELECT nbsql.attach('t')""")
    for statement in ["BEGIN", "UPDATE t SET id = 2 WHERE id = 1", "UPDATE t SET id = 1 WHERE body = 'two'", "COMMIT"]:
        sql(statement)
    assert learned(sql) == {"one": "a", "two": "b"}


def test_quoted_names_several_columns_and_a_composite_key_work(sql):
    table = '"My App"."It\'s 100% ""odd"""'
    sql(f"""CREATE SCHEMA "My App";
            CREATE TABLE {table} ("select" text, r text, "Sub, ject" text, "%s" jsonb, key int,
                                  PRIMARY KEY ("select", r));
            INSERT INTO {table} VALUES ('a,b', 'c', 'hello', '[1]', 1)""")
    sql("SELECT nbsql.attach(%s, %s, 'KEY', model => %s)", table, '"Sub, ject", "%s"', "it's")
    sql(f"INSERT INTO {table} VALUES ('a', 'b,c', NULL, '[2]', 2); UPDATE {table} SET key = key + 1")
    assert learned(sql, "it's") == {"hello\n[1]": "2", "[2]": "3"}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("uuid", "gen_random_uuid()"),
        ("timestamptz", "'2020-02-03 04:05+06'"),
        ("interval", "'1 day 2 hours'"),
        ("float8", "0.1::float8 + 0.2"),
        ("bytea", "'ab'"),
        ("boolean", "true"),
        ("mood", "'glad'"),
        ("int[]", "'{1,2}'"),
    ],
)
def test_keys_and_labels_of_any_type_read_the_same_in_every_session(sql, connect, kind, value):
    sql(f"""CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE t (id {kind} PRIMARY KEY, body text, label {kind});
            INSERT INTO t VALUES ({value}, 'old', {value}); SELECT nbsql.attach('t')""")
    label = learned(sql)["old"]
    connect()("""SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; SET IntervalStyle = iso_8601;
                 SET bytea_output = escape; SET extra_float_digits = -3; UPDATE t SET body = 'new'; RESET ALL""")
    assert learned(sql) == {"new": label}


def test_a_users_cast_never_runs_in_our_triggers(sql):
    sql("""CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TABLE t (id mood PRIMARY KEY, body mood, label mood);
           CREATE FUNCTION own(mood) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
           CREATE CAST (mood AS text) WITH FUNCTION own; SELECT nbsql.attach('t');
           INSERT INTO t VALUES ('glad', 'glad', 'glad'); UPDATE t SET label = 'sad'""")
    assert learned(sql) == {"glad": "sad"}


def test_partitions_train_whenever_they_were_made_and_however_they_are_written_to(sql):
    sql(PARTITIONED)
    sql("INSERT INTO late VALUES (11, 'eleven', 'b'); INSERT INTO early VALUES ('c', 'two', 2)")
    sql("INSERT INTO parts VALUES (12, 'twelve', 'b'); UPDATE parts SET id = 13 WHERE id = 1")
    sql("UPDATE parts SET id = 3 WHERE id = 12; UPDATE late SET label = 'd'")
    assert learned(sql) == {"one": "d", "two": "c", "eleven": "d", "twelve": "b"}
    sql("TRUNCATE early; DELETE FROM late WHERE id = 11")
    assert learned(sql) == {"one": "d"}
    sql("TRUNCATE parts")
    assert learned(sql) == {}


@pytest.mark.parametrize("change", ["TRUNCATE late", "DROP TABLE late", "ALTER TABLE parts DETACH PARTITION late"])
def test_rows_that_leave_without_a_trigger_are_found_by_verify_and_untrained_by_rebuild(sql, change):
    sql(f"{PARTITIONED}; INSERT INTO late VALUES (11, 'eleven', 'b'); {change}")
    assert [row[:3] for row in sql.differences()] == [("attached row", "b", "public.parts:11")]
    sql("SELECT nbsql.rebuild()")
    assert learned(sql) == {"one": "a"}


def test_attaching_again_follows_the_truncation_of_newer_partitions(sql):
    sql(f"{PARTITIONED}; SELECT nbsql.attach('parts'); INSERT INTO late VALUES (11, 'eleven', 'b'); TRUNCATE late")
    assert learned(sql) == {"one": "a"}


def test_an_attached_table_cannot_become_a_partition_whose_writes_the_model_would_miss(sql, tickets):
    sql("CREATE TABLE parent (LIKE tickets INCLUDING ALL) PARTITION BY RANGE (id)")
    with pytest.raises(errors.FeatureNotSupported, match="detach_first"):
        sql("ALTER TABLE parent ATTACH PARTITION tickets DEFAULT")
    sql("SELECT nbsql.detach('tickets'); ALTER TABLE parent ATTACH PARTITION tickets DEFAULT")


def test_a_detached_partition_no_longer_trains(sql):
    sql(f"{PARTITIONED}; DELETE FROM parts; ALTER TABLE parts DETACH PARTITION early")
    sql("INSERT INTO early VALUES ('a', 'one', 1)")
    assert learned(sql) == {}


def test_a_copy_that_kept_the_triggers_leaves_the_model_alone(sql, tickets):
    sql("CREATE TABLE copy (LIKE tickets INCLUDING ALL)")
    for (definition,) in sql("SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'tickets'::regclass"):
        sql(definition.replace("public.tickets", "copy"))
    sql("INSERT INTO copy VALUES (1, 'other', 'z'); TRUNCATE copy")
    assert learned(sql) == {"one": "a", "two": "b"}


def test_a_model_never_learns_its_own_guesses(sql, nb):
    sql.learn([("refund", "billing")])
    sql("""CREATE TABLE t (id int PRIMARY KEY, body text, label text, checked boolean);
           SELECT nbsql.attach('t', confirmed => 'checked');
           INSERT INTO t VALUES (1, 'refund me'), (2, 'refund please'), (3, 'hello');
           UPDATE t SET label = nbsql.classify(body) WHERE id < 3""")
    assert learned(sql) == {"refund": "billing"}
    sql("UPDATE t SET checked = (id = 1)")
    assert learned(sql) == {"refund": "billing", "refund me": "billing"}
    [table] = nb.status().attached
    assert (table.learned, table.unconfirmed, table.unlabelled) == (1, 1, 1)


def test_no_content_fails_a_write_and_status_counts_what_is_skipped(sql, nb):
    sql("""CREATE TABLE t (id text PRIMARY KEY, body text, label text); SELECT nbsql.attach('t');
           INSERT INTO t VALUES (repeat('k', 9000), 'long key', 'a'), ('', NULL, 'a'), ('1', 'x', ''),
             ('2', 'x', repeat('l', 501)), ('3', 'grows', 'a'), ('4', repeat('w', 9000), 'a');
           UPDATE t SET body = repeat('x', 17000000) WHERE id = '3'""")
    assert learned(sql) == {"long key": "a", "": "a", "w" * 9000: "a"}
    [table] = nb.status().attached
    assert (table.learned, table.unlabelled, table.too_large) == (3, 1, 2)


def test_a_null_key_does_not_fail_a_write_once_the_primary_key_is_gone(sql, tickets):
    sql("ALTER TABLE tickets DROP CONSTRAINT tickets_pkey; ALTER TABLE tickets ALTER id DROP NOT NULL")
    sql("INSERT INTO tickets VALUES (NULL, 'keyless', 'a')")
    assert learned(sql) == {"one": "a", "two": "b"}


def test_an_update_of_other_columns_leaves_the_model_untouched(sql, tickets):
    sql("BEGIN; UPDATE tickets SET note = 'seen', body = body")
    locks = """SELECT relation::regclass FROM pg_locks WHERE pid = pg_backend_pid()
               AND relation::regclass::text IN ('nbsql.documents', 'nbsql._pending', 'nbsql._models')"""
    assert sql(locks) == []


@pytest.mark.parametrize(
    "change",
    [
        "RENAME body TO message",
        "RENAME id TO number",
        "RENAME label TO team",
        "ALTER id TYPE bigint, ALTER body TYPE varchar(99)",
        "DROP note, ADD other int",
    ],
)
def test_training_carries_on_when_the_table_is_altered(sql, tickets, change):
    sql(f"ALTER TABLE tickets {change}; ALTER TABLE tickets RENAME TO cases; INSERT INTO cases VALUES (4, 'four', 'c')")
    assert learned(sql) == {"one": "a", "two": "b", "four": "c"}


def test_a_dropped_column_fails_no_write_and_is_reported_until_the_table_is_attached_again(sql, nb, tickets):
    sql("ALTER TABLE tickets DROP label, ADD team text; INSERT INTO tickets VALUES (4, 'four', '', 'c')")
    assert sql.notices == ['nbsql is not learning from public.tickets: its column "label" is gone']
    assert [row[0] for row in sql.differences()] == ["attached column"]
    assert nb.status().attached[0].problem == 'its column "label" is gone'
    sql("SELECT nbsql.attach('tickets', label => 'team')")
    assert learned(sql) == {"four": "c"}


def test_a_dropped_table_leaves_what_was_learned(sql, nb, tickets):
    sql("DROP TABLE tickets")
    assert (learned(sql), nb.status().attached) == ({"one": "a", "two": "b"}, [])


def test_a_table_that_a_restore_gave_a_dropped_ones_oid_leaves_its_documents_alone(sql, tickets):
    sql("""DROP TABLE tickets; CREATE TABLE other (id int PRIMARY KEY, body text, label text);
           UPDATE nbsql._attachments SET table_oid = 'other'::regclass, cluster_id = 1; SELECT nbsql.attach('other')""")
    assert learned(sql) == {"one": "a", "two": "b"}


def test_detaching_keeps_what_was_learned_and_attaching_again_catches_up(sql, tickets):
    sql("SELECT nbsql.detach('tickets'); DELETE FROM tickets WHERE id = 1; UPDATE tickets SET label = 'c'")
    assert sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 'tickets'::regclass") == []
    assert learned(sql) == {"one": "a", "two": "b"}
    sql("ALTER TABLE tickets RENAME TO cases; SELECT nbsql.attach('cases'); SELECT nbsql.attach('cases')")
    assert learned(sql) == {"two": "c", "three": "c"}


def test_a_new_table_under_a_renamed_ones_name_has_documents_of_its_own(sql, tickets):
    sql("""ALTER TABLE tickets RENAME TO archive; CREATE TABLE tickets (LIKE archive INCLUDING ALL);
           INSERT INTO tickets VALUES (1, 'new', 'c'); SELECT nbsql.attach('tickets')""")
    assert learned(sql) == {"one": "a", "two": "b", "new": "c"}


def test_one_table_trains_several_models_until_one_is_dropped(sql, tickets):
    sql("SELECT nbsql.attach('tickets', label => 'note', model => 'notes'); UPDATE tickets SET note = 'n' WHERE id = 1")
    assert learned(sql, "notes") == {"one": "n"}
    sql("SELECT nbsql.drop_model('notes'); UPDATE tickets SET note = 'm', label = 'c' WHERE id = 1")
    assert (sql("SELECT name FROM nbsql.models"), learned(sql)) == ([("default",)], {"one": "c", "two": "b"})


@pytest.mark.parametrize(
    ("when", "action", "expected"),
    [
        ("BEFORE", "NEW.label := 'x'", {"four": "x"}),
        ("AFTER", "UPDATE tickets SET label = 'x' WHERE id = NEW.id", {"four": "x"}),
        ("AFTER", "UPDATE tickets SET id = 9 WHERE id = NEW.id", {"four": "a"}),
        ("AFTER", "DELETE FROM tickets WHERE id = NEW.id", {}),
    ],
)
def test_the_model_learns_a_row_as_the_users_own_triggers_leave_it(sql, tickets, when, action, expected):
    sql(f"""CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NEW; END $$;
            CREATE TRIGGER own {when} INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION own()""")
    sql("INSERT INTO tickets VALUES (4, 'four', 'a')")
    assert learned(sql) == {"one": "a", "two": "b"} | expected


def test_a_key_of_an_extensions_type_fails_no_write_by_the_users_own_trigger(sql):
    sql("""CREATE EXTENSION ltree; CREATE TABLE t (id ltree PRIMARY KEY, body text, label text);
           CREATE FUNCTION own() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET label = 1; RETURN NULL; END';
           CREATE TRIGGER own AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION own(); SELECT nbsql.attach('t')""")
    sql("INSERT INTO t VALUES ('a.b', 'one', 'a')")
    assert learned(sql) == {"one": "1"}


@pytest.mark.parametrize("level", ["READ COMMITTED", "SERIALIZABLE"])
@pytest.mark.parametrize("others", [0, 1500])
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (
            """WITH old AS (DELETE FROM tickets WHERE id = 1 OR id > 9 RETURNING *)
               INSERT INTO tickets SELECT id, body, 'c' FROM old WHERE id = 1 LIMIT 1""",
            {"one": "c", "two": "b"},
        ),
        (
            """WITH moved AS (UPDATE tickets SET id = -id WHERE id = 1 OR id > 9 RETURNING *)
               INSERT INTO tickets SELECT 1, 'new', 'c' FROM moved WHERE id = -1 LIMIT 1""",
            {"one": "a", "two": "b", "new": "c"},
        ),
        ("INSERT INTO tickets VALUES (4, 'four', 'a') RETURNING relabel(id)", {"one": "a", "two": "b", "four": "x"}),
    ],
    ids=["deleted and inserted", "moved and replaced", "updated by a function"],
)
def test_a_key_that_one_statement_writes_twice_is_learned_as_it_ends(sql, tickets, level, others, statement, expected):
    """A WITH that is not read to its end fires its trigger last. The other rows are more than nbsql remembers."""
    sql(f"""INSERT INTO tickets SELECT generate_series(10, 9 + {others});
            CREATE FUNCTION relabel(key int) RETURNS void LANGUAGE plpgsql
            AS $$ BEGIN UPDATE tickets SET label = 'x' WHERE id = key; END $$""")
    sql(f"SET default_transaction_isolation = '{level}'")
    sql(statement)
    assert learned(sql) == expected


def test_serializable_upserts_of_different_keys_get_no_conflict_from_the_model(sql, connect, tickets):
    writers = [connect(), connect()]
    for writer in writers:
        writer("SET lock_timeout = '2s'; BEGIN ISOLATION LEVEL SERIALIZABLE")
    for step in (10, 20):
        for number, writer in enumerate(writers, 1):
            writer(f"""INSERT INTO tickets VALUES ({number}, '', '{step}'), ({step + number}, '{step + number}', 'c')
                       ON CONFLICT (id) DO UPDATE SET label = excluded.label""")
    for writer in writers:
        writer("COMMIT")
    assert learned(sql) == {"one": "20", "two": "20"} | dict.fromkeys(["11", "12", "21", "22"], "c")


def test_serializable_writers_of_a_table_get_no_conflict_from_its_model(sql, connect, tickets):
    writers = [connect(), connect()]
    for number, writer in enumerate(writers, 1):
        writer("SET lock_timeout = '2s'; BEGIN ISOLATION LEVEL SERIALIZABLE")
        writer("UPDATE tickets SET label = NULL WHERE id = %s", number)
    for number, writer in enumerate(writers, 1):
        writer("UPDATE tickets SET label = 'c' WHERE id = %s", number)
        writer.learn([("text", "a")], f"new {number}")
    for writer in writers:
        writer("COMMIT")
    assert learned(sql) == {"one": "c", "two": "c"}


@pytest.mark.parametrize("earlier", ["SELECT", "SELECT nbsql.attach('t', label => 'id')"])
def test_a_snapshot_from_before_attach_cannot_write_rows_that_the_model_would_miss(sql, connect, earlier):
    sql(f"CREATE TABLE t (id int PRIMARY KEY, body text, label text); {earlier}")
    old = connect()
    old("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    sql("SELECT nbsql.attach('t')")
    with pytest.raises(errors.SerializationFailure):
        old("INSERT INTO t VALUES (1, 'one', 'a')")


@pytest.mark.parametrize(
    ("table", "arguments", "reason"),
    [
        ("TABLE t (body text, label text)", "", "no primary key"),
        ("VIEW t AS SELECT 1", "", "not a permanent table"),
        ("TABLE t (id int PRIMARY KEY, label text)", "", 'no column "body"'),
        ("TABLE t (id int PRIMARY KEY, body text, label text)", ", confirmed => 'id'", "not a boolean"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused_with_the_reason(sql, table, arguments, reason):
    sql(f"CREATE {table}")
    with pytest.raises(errors.DatabaseError, match=reason) as refused:
        sql(f"SELECT nbsql.attach('t'{arguments})")
    assert refused.value.sqlstate == "NB006"


def test_the_command_line_attaches_reports_and_sends_corrections_to_the_table(sql, cli):
    sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text, team text)")
    sql("INSERT INTO t VALUES (1, 'x', 'y', 'ops'), (2, '', '', NULL)")
    assert "1 row learned" in cli("attach", "t", "--body", "a, b", "--label", "team").stderr
    assert "1 unlabelled" in cli("status").stdout
    assert "attached table public.t" in cli.error("remove", "--key", "public.t:1")
    assert "attached table public.t" in cli.error("relabel", "--label", "ops", "--to", "dev")
    cli("detach", "t")
    cli("relabel", "--label", "ops", "--to", "dev")
    assert learned(sql) == {"x\ny": "dev"}


def test_a_virtual_column_is_refused_because_it_would_fail_every_write(sql):
    if sql.connection.info.server_version < 180000:
        pytest.skip("virtual columns came with PostgreSQL 18")
    sql("CREATE TABLE t (id int PRIMARY KEY, subject text, label text, body text GENERATED ALWAYS AS (subject))")
    with pytest.raises(errors.DatabaseError, match="virtual"):
        sql("SELECT nbsql.attach('t')")
    sql("SELECT nbsql.attach('t', 'subject'); INSERT INTO t VALUES (1, 'one', 'a')")
    assert learned(sql) == {"one": "a"}
