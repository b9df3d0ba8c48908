"""Mixed traffic from 16 writers and 4 readers. NBSQL_TEST_FULL=1 runs it at length."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support import made_up_documents

WRITERS, READERS = 16, 4
TRANSACTIONS_PER_WRITER = 3200 if os.environ.get("NBSQL_TEST_FULL") else 30
LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
MODELS = ["default", "textbook"]
DOCUMENTS = made_up_documents(500, words=3)


def write(sql, number):
    """Returns the documents that it has committed. Each writer has keys of its own."""
    choose = random.Random(number)
    committed = {}
    for _ in range(TRANSACTIONS_PER_WRITER):
        level = choose.choice(LEVELS)
        sql(f"BEGIN ISOLATION LEVEL {level}")
        held = dict(committed)
        for _ in range(choose.choice([1, 1, 1, 2, 3])):
            place = choose.choice(MODELS), f"{number}.{choose.randrange(12)}"
            body, label = choose.choice(DOCUMENTS)
            # A SERIALIZABLE search can conflict with its neighbours in any table, so those writers upsert.
            match choose.choice(["upsert", "undo"] + ["relabel", "delete"] * (level != "SERIALIZABLE")):
                case "upsert":
                    upsert(sql, place, label, body)
                    held[place] = label, body
                case "undo":
                    sql("SAVEPOINT attempt")
                    upsert(sql, place, label, body)
                    sql("ROLLBACK TO attempt")
                case "relabel":
                    if sql("UPDATE nbsql.documents SET label = %s WHERE (model, key) = (%s, %s)", label, *place):
                        held[place] = label, held[place][1]
                case "delete":
                    sql("DELETE FROM nbsql.documents WHERE (model, key) = (%s, %s)", *place)
                    held.pop(place, None)
        if choose.random() < 0.05:
            sql("ROLLBACK")
        else:
            sql("COMMIT")
            committed = held
    assert sql.notices == []
    return committed


def upsert(sql, place, label, body):
    statement = """INSERT INTO nbsql.documents (model, key, label, body) VALUES (%s, %s, %s, %s)
                   ON CONFLICT (model, key) DO UPDATE SET label = excluded.label, body = excluded.body"""
    sql(statement, *place, label, body)


def read(sql, number, done):
    """Returns the backlog that each of its checks saw."""
    choose = random.Random(number)
    backlogs = []
    while not done.wait(0.25) or not backlogs:
        model = choose.choice(MODELS)
        sql(f"BEGIN ISOLATION LEVEL {choose.choice(LEVELS)}")
        assert abs(sum(sql.probabilities(choose.choice(DOCUMENTS)[0], model).values()) - 1) < 1e-9
        assert sql.differences(model) == []
        backlogs.append(sql.value("SELECT count(*) FROM nbsql._pending"))
        sql("COMMIT")
        if number == 0 and len(backlogs) % 20 == 2:
            sql("SELECT nbsql.rebuild(%s)", model)
    return backlogs


def test_mixed_traffic_has_no_errors_and_every_snapshot_equals_a_recount(sql, connect):
    sql("SELECT nbsql.create_model('textbook', 'multinomial')")
    for model in MODELS:
        sql("INSERT INTO nbsql.documents (model, key, label, body) VALUES (%s, 'seed', 'c0', 'w1')", model)
    done = threading.Event()
    with ThreadPoolExecutor(WRITERS + READERS) as pool:
        readers = [pool.submit(read, connect(), number, done) for number in range(READERS)]
        try:
            written = list(pool.map(write, [connect() for _ in range(WRITERS)], range(WRITERS)))
        finally:
            done.set()
    backlogs = sorted(backlog for reader in readers for backlog in reader.result())
    print(f"{len(backlogs)} checks; pending rows: median {backlogs[len(backlogs) // 2]}, most {backlogs[-1]}")

    stored = set(sql("SELECT model, key, label, body FROM nbsql.documents WHERE key <> 'seed'"))
    assert stored == {place + document for documents in written for place, document in documents.items()}
    for model in MODELS:
        sql.learn([("w1", "c0")], model)
        assert sql.differences(model) == []
    assert sql.value("SELECT count(*) FROM nbsql._pending") == 0
