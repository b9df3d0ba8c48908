"""Scoring on a streaming replica."""

import time

import pytest

from nbsql import Classifier
from nbsql.database.embedded import Server
from nbsql.errors import DatabaseError
from tests.support import THREE_TOPICS, Sql


@pytest.fixture
def pair(tmp_path, major):
    primary = Server(tmp_path / "primary", major, {"fsync": "off"})
    standby = Server(tmp_path / "standby", major, {"fsync": "off", "hot_standby_feedback": "on"})
    try:
        primary.run("pg_basebackup", "-d", primary.start(), "-R", "--checkpoint=fast", "--no-sync", "-D", standby.data)
        yield primary.url, standby.start()
    finally:
        standby.stop()
        primary.stop()


def test_a_replica_scores_evaluates_and_exports_as_the_primary_does_and_refuses_to_train(pair, tmp_path):
    with Classifier(pair[0]) as nb, Classifier(pair[1]) as reader, Sql(pair[0]) as primary, Sql(pair[1]) as standby:
        nb.add_many(THREE_TOPICS)
        primary("BEGIN ISOLATION LEVEL REPEATABLE READ")
        primary.learn([("election result", "still pending")])
        nb.remove(label="1")
        primary("COMMIT")
        written = primary.value("SELECT pg_current_wal_lsn()")
        deadline = time.monotonic() + 60
        while standby.value("SELECT pg_last_wal_replay_lsn() < %s", written):
            assert time.monotonic() < deadline
            time.sleep(0.01)

        assert standby.value("SELECT count(*) FROM nbsql._pending") == 1
        assert standby.scores("election result") == primary.scores("election result")
        assert reader.explain("election law") == nb.explain("election law")
        assert (reader.status().documents, reader.evaluate().documents, reader.export(tmp_path / "file")) == (3, 3, 3)
        assert reader.verify() == []
        with pytest.raises(DatabaseError, match="primary"):
            reader.add("market", "3")
