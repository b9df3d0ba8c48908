"""kill -9 in the middle of an import. NBSQL_TEST_FULL=1 does each kind 20 times."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from nbsql import Classifier
from nbsql.database import postmaster
from nbsql.database.embedded import Server
from tests.support import Sql, made_up_documents

KILLS = 20 if os.environ.get("NBSQL_TEST_FULL") else 2
DOCUMENTS = made_up_documents(1000, words=4)
# Prints the number of documents committed so far, after each of many small batches.
IMPORT = """
import sys
from nbsql import Classifier
from nbsql.training import loading

loading.MOST_PER_ROUND, loading.LEAST_PER_BATCH = 8000, 4000
url, model, path = sys.argv[1:]
Classifier(url, model, progress=lambda _, done, __: print(done, flush=True)).import_source(path, tune=False)
"""


@pytest.fixture
def durable_server(tmp_path, major):
    server = Server(tmp_path / "durable", major)
    yield server
    server.stop()


def kill_server(server, client):
    """The backends too, which would otherwise finish their transactions."""
    with Sql(server.url) as sql:
        backends = [pid for (pid,) in sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")]
    for pid in [postmaster.living_pid(server.data), *backends]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def kill_client(server, client):
    client.kill()


@pytest.mark.parametrize("kill", [kill_client, kill_server])
def test_a_killed_import_keeps_what_it_acknowledged_and_completes_when_run_again(durable_server, tmp_path, kill):
    path = tmp_path / "rows.csv"
    path.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in DOCUMENTS))
    choose = random.Random(0)
    for turn in range(KILLS):
        url, model, target = durable_server.start(), f"model {turn}", choose.randrange(1, 400)
        command = [sys.executable, "-c", IMPORT, url, model, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as client:
            reports = map(int, client.stdout)
            acknowledged = next(done for done in reports if done >= target)
            time.sleep(choose.uniform(0, 0.02))
            kill(durable_server, client)
            acknowledged = max([acknowledged, *reports])
        assert client.returncode != 0

        with Classifier(durable_server.start(), model) as nb, Sql(url) as sql:
            assert acknowledged <= nb.status().documents < len(DOCUMENTS)
            assert nb.verify() == []
            nb.import_source(path, tune=False)
            assert sorted(sql("SELECT body, label FROM nbsql.documents WHERE model = %s", model)) == sorted(DOCUMENTS)
            assert nb.verify() == []
