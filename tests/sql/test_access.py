"""Roles, and installing the schema."""

import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from psycopg import errors

from nbsql import Classifier
from nbsql.database.database import Database
from nbsql.errors import NbsqlError
from tests.support import THREE_TOPICS, Cli, made_up_documents, with_database

TICKETS = """CREATE TABLE public.tickets (id int PRIMARY KEY, body text, label text);
             INSERT INTO public.tickets VALUES (1, 'secret', 'a'); SELECT nbsql.attach('public.tickets')"""


def as_role(url, role):
    return url.replace("//postgres@", f"//{role}@")


@pytest.fixture
def role(sql):
    """Makes a role with an empty search path. Roles belong to the whole server, so each has a name of its own."""

    def create(access=None):
        name = f"role_{uuid.uuid4().hex}"
        sql(f"CREATE ROLE {name} LOGIN; ALTER ROLE {name} SET search_path = ''")
        if access:
            sql("SELECT nbsql.grant_access(%s, %s)", name, access)
        return name

    return create


@pytest.fixture
def login(url, connect):
    return lambda name: connect(as_role(url, name))


def assert_denied(sql, *statements):
    for statement in statements:
        with pytest.raises(errors.InsufficientPrivilege):
            sql(statement)


def readable_tables(sql, name):
    query = """SELECT relname FROM pg_class WHERE relnamespace = 'nbsql'::regnamespace AND relkind IN ('r', 'v')
               AND has_table_privilege(%s, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')"""
    return {table for (table,) in sql(query, name)}


def visible_text(sql):
    return {text for (text,) in sql("SELECT body FROM nbsql.documents UNION SELECT term FROM nbsql.term_counts")}


@pytest.mark.parametrize("grants", [[], ["read_attached", "none"]])
def test_nothing_is_open_to_a_role_without_access(sql, role, login, grants):
    name = role()
    for access in grants:
        sql("SELECT nbsql.grant_access(%s, %s)", name, access)
    assert_denied(login(name), "SELECT nbsql.classify('law')", "TABLE nbsql.models")
    assert readable_tables(sql, name) == set()
    functions = """SELECT proname FROM pg_proc WHERE pronamespace = 'nbsql'::regnamespace
                   AND has_function_privilege(%s, oid, 'EXECUTE')"""
    assert sql(functions, name) == []


def test_a_scoring_role_scores_and_can_neither_read_documents_nor_change_anything(sql, role, login):
    sql.learn(THREE_TOPICS)
    name = role("score")
    scorer = login(name)
    assert scorer.value("SELECT nbsql.classify('law')") == "2"
    assert (scorer.scores("law"), scorer.classes()) == (sql.scores("law"), sql.classes())
    for query in ("SELECT * FROM nbsql.explain('law')", "SELECT nbsql.tokens('law')", "TABLE nbsql.models"):
        assert scorer(query) == sql(query)
    assert readable_tables(sql, name) == {"models", "classes", "alembic_version"}
    assert_denied(
        scorer,
        "UPDATE nbsql.models SET alpha = 2",
        "SELECT nbsql.create_model('new')",
        "SELECT nbsql.drop_model('default')",
        "SELECT nbsql.rebuild()",
        f"SELECT nbsql.grant_access('{name}', 'train')",
    )


@pytest.mark.parametrize("level", ["READ COMMITTED", "SERIALIZABLE"])
def test_a_training_role_writes_documents_in_every_way_and_the_counts_in_none(sql, role, login, level):
    trainer = login(role("train"))
    trainer(f"SET default_transaction_isolation = '{level}'")
    with trainer.connection.cursor().copy("COPY nbsql.documents (body, label) FROM STDIN") as copy:
        for document in THREE_TOPICS:
            copy.write_row(document)
    trainer("DELETE FROM nbsql.documents WHERE label = '1'; UPDATE nbsql.documents SET label = '2'")
    trainer("SELECT nbsql.create_model('new')")
    assert trainer.term_counts() == sql.term_counts()
    assert (sql.classes(), sql.differences(), trainer.notices) == ({"2": 2}, [], [])
    assert_denied(trainer, "DELETE FROM nbsql._terms", "TRUNCATE nbsql.documents", "SELECT nbsql.drop_model('new')")


def test_every_function_that_runs_as_the_owner_fixes_its_search_path(sql):
    query = "SELECT proname, proconfig FROM pg_proc WHERE pronamespace = 'nbsql'::regnamespace AND prosecdef"
    assert [name for name, settings in sql(query) if "search_path=pg_catalog, pg_temp" not in (settings or [])] == []


def test_the_command_line_works_for_training_and_scoring_roles(url, cli, role, tmp_path):
    rows = "".join(f"{text},{label}\n" for text, label in made_up_documents(300, words=4))
    (tmp_path / "rows.csv").write_text(f"text,label\n{rows}")
    name = role()
    cli("db", "grant", name, "train")
    theirs = Cli({"NBSQL_DATABASE_URL": as_role(url, name)})
    theirs("import", "rows.csv")
    assert theirs.json("evaluate", "--html", "report.html")["documents"] == 300

    cli("db", "grant", name, "score")
    assert theirs.json("status")["tuned_documents"] == 300
    assert theirs("classify", "--text", "w1").stdout.startswith("c")
    assert theirs.json("evaluate", "rows.csv", "--html", "report.html")["documents"] == 300
    assert "owner" in theirs.error("evaluate")
    assert "owner" in theirs.error("add", "--label", "c0", "--text", "w1")


def test_a_training_role_can_correct_export_and_restore(url, role, tmp_path):
    theirs = as_role(url, role("train"))
    with Classifier(theirs) as nb, Classifier(theirs, "copy") as copy:
        nb.add_many(THREE_TOPICS)
        assert (nb.relabel("4", label="3"), nb.remove(label="1").removed, nb.export(tmp_path / "file")) == (1, 1, 2)
        assert copy.restore(tmp_path / "file") == 2
        assert copy.explain("market") == nb.explain("market")


def test_the_writers_of_an_attached_table_need_no_access(sql, role, login):
    name = role()
    sql(f"{TICKETS}; GRANT ALL ON tickets TO {name}")
    writer = login(name)
    writer("TRUNCATE public.tickets; INSERT INTO public.tickets VALUES (1, 'x', 'b'), (2, 'y', 'b')")
    writer("UPDATE public.tickets SET label = 'c' WHERE id = 1; DELETE FROM public.tickets WHERE id = 2")
    assert (sql.classes(), sql.differences(), writer.notices) == ({"c": 1}, [], [])


@pytest.mark.parametrize("granted_first", [True, False])
def test_attached_text_is_hidden_from_a_role_that_cannot_read_all_of_the_table(sql, role, login, granted_first):
    name = role("train" if granted_first else None)
    sql(TICKETS)
    if not granted_first:
        sql("SELECT nbsql.grant_access(%s, 'train')", name)
    trainer = login(name)
    trainer.learn([("own", "a")])
    for change, expected in [
        ("SELECT", {"own"}),
        (f"GRANT SELECT ON tickets TO {name}", {"own", "secret"}),
        ("ALTER TABLE tickets ENABLE ROW LEVEL SECURITY", {"own"}),
        ("SELECT nbsql.detach('tickets')", {"own"}),
        ("DROP TABLE tickets", {"own"}),
        (f"SELECT nbsql.grant_access('{name}', 'read_attached')", {"own", "secret"}),
    ]:
        sql(change)
        assert visible_text(trainer) == expected, change


@pytest.mark.parametrize("function", ["_leave_one_out", "_features"])
@pytest.mark.parametrize("key_sets", ['[["public.tickets:1"]]', '[[0, ["public.tickets:1"]]]'])
def test_a_hidden_rows_key_does_not_give_its_label(sql, role, login, function, key_sets):
    sql(TICKETS)
    assert login(role("train"))(f"SELECT * FROM nbsql.{function}('default', %s)", key_sets) == []


def test_hidden_text_cannot_be_changed_or_exported(url, sql, role, login, tmp_path):
    name = role("train")
    sql(TICKETS)
    trainer = login(name)
    assert trainer("UPDATE nbsql.documents SET source = NULL") == trainer("DELETE FROM nbsql.documents") == 0
    assert_denied(
        trainer,
        """INSERT INTO nbsql.documents (key, label, body) VALUES ('public.tickets:1', 'a', '')
           ON CONFLICT (model, key) DO UPDATE SET source = NULL RETURNING body""",
    )
    with Classifier(as_role(url, name)) as nb, pytest.raises(NbsqlError, match="attached"):
        nb.export(tmp_path / "file")
    assert list(tmp_path.iterdir()) == []


def test_a_member_of_pg_read_all_data_reads_attached_text(sql, role, login):
    role("train")
    name = role()
    sql(f"{TICKETS}; GRANT pg_read_all_data TO {name}")
    assert visible_text(login(name)) == {"secret"}


def test_a_trigger_that_only_has_the_name_of_ours_does_not_make_its_table_the_attached_one(sql, role, login):
    name = role("train")
    sql(f"""{TICKETS}; SELECT nbsql.detach('tickets'); CREATE TABLE other (id int); GRANT SELECT ON other TO {name};
            CREATE TRIGGER nbsql_1_truncate BEFORE UPDATE ON other
            FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    assert visible_text(login(name)) == set()


def test_attached_text_stays_hidden_in_a_restored_model(url, sql, nb, role, login, tmp_path):
    sql(TICKETS)
    sql.learn([("own", "a")])
    nb.export(tmp_path / "file")
    nb.drop()
    nb.restore(tmp_path / "file")
    assert visible_text(login(role("train"))) == {"own"}
    assert visible_text(sql) == {"own", "secret"}


@pytest.fixture
def owner(new_database, role, connect):
    """The connection of a database's owner, who has no other privilege and has installed nbsql."""
    name = role()
    url = new_database(f"OWNER {name}")
    connect(url)(f"GRANT CREATE ON SCHEMA public TO {name}")
    with closing(Database(as_role(url, name))) as database:
        database.install()
    return connect(as_role(url, name))


def test_a_plain_owner_installs_trains_attaches_and_grants(owner, role):
    owner.learn(THREE_TOPICS)
    owner(f"SELECT nbsql.grant_access('{role()}', 'train'); {TICKETS}; SELECT nbsql.rebuild(ngrams => 3)")
    assert (owner.value("SELECT nbsql.classify('secret')"), owner.differences()) == ("a", [])


def test_a_superuser_cannot_attach_a_table_that_the_owner_could_not_read(owner, server, connect):
    admin = connect(with_database(server.url, owner.connection.info.dbname))
    admin("""CREATE TABLE t (id int PRIMARY KEY, body text, label text) PARTITION BY RANGE (id);
             CREATE TABLE part PARTITION OF t DEFAULT""")
    with pytest.raises(errors.DatabaseError, match="SELECT on it"):
        admin("SELECT nbsql.attach('t')")
    admin(f"GRANT SELECT ON t, part TO {owner.connection.info.user}; SELECT nbsql.attach('t'); TRUNCATE t")


def test_row_security_that_binds_the_owner_fails_no_write(owner):
    owner(f"""{TICKETS}; ALTER TABLE public.tickets ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
              CREATE POLICY anyone ON public.tickets USING (true);
              CREATE FUNCTION public.own() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN UPDATE public.tickets SET label = ''b'' WHERE id = 1; RETURN NULL; END';
              CREATE TRIGGER own AFTER INSERT ON public.tickets FOR EACH ROW EXECUTE FUNCTION public.own()""")
    owner("INSERT INTO public.tickets VALUES (2, 'two', 'c')")
    assert owner.classes() == {"b": 1, "c": 1}


def test_default_privileges_open_nothing(new_database, role, connect):
    url, name = new_database(), role()
    connect(url)(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {name}")
    with closing(Database(url)) as database:
        database.install()
    assert readable_tables(connect(url), name) == set()


def test_of_several_installs_at_once_one_does_the_work_and_none_fails(new_database):
    url = new_database()

    def install(_):
        with closing(Database(url)) as database:
            return database.upgrade()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(install, range(3))) == [False, False, True]


def test_the_printed_schema_installs_through_psql(server, new_database, cli):
    url = new_database()
    psql = [server.bin / "psql", "-X", "--single-transaction", "-v", "ON_ERROR_STOP=1", url]
    subprocess.run(psql, input=cli("db", "sql").stdout, text=True, check=True, capture_output=True)
    with Classifier(url) as nb:
        nb.add_many(THREE_TOPICS)
        assert nb.classify("law").label == "2"


def test_a_database_that_is_not_utf8_is_refused_and_left_empty(new_database, cli, connect):
    url = new_database("TEMPLATE template0 ENCODING LATIN1")
    assert "needs a UTF-8 database" in cli.error("db", "upgrade", "--db", url)
    assert connect(url).value("SELECT to_regnamespace('nbsql') IS NULL")


@pytest.mark.parametrize(("version", "fix"), [("0000", "nbsql db upgrade"), ("9999", "upgrade the nbsql package")])
def test_a_schema_of_another_version_gets_an_error_that_names_the_fix(sql, cli, version, fix):
    sql("UPDATE nbsql.alembic_version SET version_num = %s", version)
    assert fix in cli.error("classify", "--text", "law")
    assert fix in cli.error("add", "--label", "2", "--text", "law")
