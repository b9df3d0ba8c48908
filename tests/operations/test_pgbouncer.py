"""Everything through PgBouncer in transaction mode, where each transaction may get another server connection."""

import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nbsql import Classifier
from nbsql.database import account
from nbsql.models import Settings
from tests.support import made_up_documents

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="install pgbouncer to test through it")


@pytest.fixture
def pooled(server, new_database, connect):
    """The URL, through a pool of three connections, of a database without the schema."""
    name = connect(new_database()).value("SELECT current_database()")
    user = account.server_id() if account.is_root() else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\napp = host={server.socket} dbname={name} user=postgres\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        account.hand_over(Path(folder))
        with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=user, group=user) as process:
            try:
                while not Path(folder, ".s.PGSQL.6432").exists():
                    assert process.poll() is None
                    time.sleep(0.01)
                url = f"postgresql://postgres@/app?host={folder}&port=6432"
                clients = [connect(url) for _ in range(3)]
                for statement in ("BEGIN", "COMMIT"):  # fills the pool
                    for client in clients:
                        client(statement)
                yield url
            finally:
                process.kill()


def test_a_models_whole_life_works_through_the_pool(pooled, connect, tmp_path):
    documents = made_up_documents(400, words=4)
    rows = tmp_path / "rows.csv"
    rows.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in documents))
    sql = connect(pooled)
    with Classifier(pooled) as nb:
        assert nb.import_source(rows).added == nb.status().tuned_documents == nb.evaluate().documents == 400
        labels = [prediction.label for prediction in nb.classify_many(text for text, _ in documents[:20])]
        assert labels == [nb.classify(text).label for text, _ in documents[:20]]
        sql("CREATE TABLE t (id int PRIMARY KEY, body text, label text)")
        nb.attach("t")
        sql("INSERT INTO t VALUES (1, 'running', 'new')")
        nb.relabel("c1", label="c0")
        nb.rebuild(Settings(stem="english"))
        nb.detach("t")
        assert nb.export(tmp_path / "file") == nb.restore(tmp_path / "file", replace=True) == 401
        assert (nb.status().classes.keys(), nb.verify()) == ({"c1", "c2", "new"}, [])
        nb.drop()


def test_writers_that_share_server_connections_keep_exact_counts_and_leave_no_locks(pooled, connect):
    for model in "ab":
        with Classifier(pooled, model) as nb:
            nb.create()

    def write(number):
        sql = connect(pooled)
        for turn in range(10):
            sql(f"BEGIN ISOLATION LEVEL {['READ COMMITTED', 'SERIALIZABLE'][number % 2]}")
            sql.learn([("shared words", "x")], "ab"[turn % 2])
            sql("COMMIT")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    sql = connect(pooled)
    for model in "ab":
        assert (sql.classes(model), sql.differences(model)) == ({"x": 30}, [])
    assert sql("SELECT objid FROM pg_locks WHERE locktype = 'advisory'") == []
