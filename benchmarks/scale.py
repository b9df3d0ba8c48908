"""Many documents, many models, and scoring beside writers."""

import itertools
import multiprocessing
import time
from functools import partial

import psycopg

from benchmarks import generated
from benchmarks.bench import Bench, duration, heading, load, median_seconds, row, seconds, taking_turns

QUERIES = 3000
MODELS = 10_000
WRITERS = 4
WRITING_SECONDS = 8


def run(bench: Bench) -> None:
    bench.reset()
    queries = [text for text, _ in generated.documents(2 * QUERIES, seed=1)]
    with bench.other_database() as other:
        by_size = {bench.options.documents // 10: other, bench.options.documents: bench}
        imports = {count: _import(database, count) for count, database in by_size.items()}
        jobs = {count: database.classify for count, database in by_size.items()}
        taking_turns(jobs, queries[:QUERIES])  # the second import has pushed the first out of the server's buffers
        classify = taking_turns(jobs, queries[QUERIES:])
    heading("Scale", "Documents", "Classify one", "Import, a document", "Client memory", "On disk, a document", "Terms")
    for count, cells in imports.items():
        row(f"{count:,}", duration(classify[count]), *cells)


def _import(bench: Bench, count: int) -> list[str]:
    file = bench.save("generated.jsonl", generated.documents(count))
    start = time.perf_counter()
    memory = bench.peak_megabytes("import", file)
    took = time.perf_counter() - start
    terms = bench.sql.execute("SELECT nbsql._vocabulary('default')").fetchone()[0]
    return [duration(took / count), f"{memory:.0f} MB", f"{bench.bytes_on_disk() // count:,} B", f"{terms:,}"]


def run_live(bench: Bench) -> None:
    heading("Median time to classify", "Classifying one document", "First case", "Second case", "Ratio")
    _among_many_models(bench)
    _beside_writers(bench)


def _among_many_models(bench: Bench) -> None:
    bench.reset()
    queries = [text for text, _ in generated.documents(500, classes=3, words=10, seed=1)]
    copy = """INSERT INTO nbsql.documents (model, label, body) SELECT 'model ' || n, label, body
              FROM nbsql.documents, generate_series(%s::int, %s::int) n WHERE model = 'model 0'"""
    with bench.other_database() as alone:
        for text, label in generated.documents(6, classes=3, words=10):
            alone.learn(text, label, "model 0")
            bench.learn(text, label, "model 0")
        for first in range(1, MODELS, 500):
            bench.sql.execute(copy, (first, min(first + 499, MODELS - 1)))
        names = (f"model {number * 19}" for number in itertools.count())
        jobs = {"one": partial(alone.classify, model="model 0"), "many": lambda text: bench.classify(text, next(names))}
        one, many = taking_turns(jobs, queries).values()
    row(f"One model, then {MODELS:,}", duration(one), duration(many), f"{many / one:.2f}")


def _beside_writers(bench: Bench) -> None:
    training, test = load("20news", "train"), load("20news", "test")
    queries = [text for text, _ in test[:300]]
    for method in ("multinomial", "weighted"):
        bench.reset()
        bench.nbsql("models", "create", "default", "--method", method)
        bench.nbsql("import", bench.save("train.jsonl", training[:4000]), "--no-tune")
        for isolation in ("read committed", "serializable"):
            quiet = median_seconds(bench.classify, queries)
            with multiprocessing.get_context("forkserver").Pool(WRITERS) as pool:
                work = [(bench.url, isolation, training[4000 + n :: WRITERS]) for n in range(WRITERS)]
                pool.map(time.sleep, [1] * WRITERS)
                writing = pool.starmap_async(_write, work)
                time.sleep(0.5)
                busy = median_seconds(bench.classify, queries)
                rate = sum(writing.get()) / WRITING_SECONDS
            situation = f"{method}: quiet, then {WRITERS} {isolation} writers ({rate:.0f} documents/s)"
            row(situation, duration(quiet), duration(busy), f"{busy / quiet:.2f}")


def _write(url: str, isolation: str, documents: list[tuple[str, str]]) -> int:
    spent, written = 0.0, 0
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SELECT set_config('default_transaction_isolation', %s, false)", (isolation,))
        for document in itertools.cycle(documents):
            if spent > WRITING_SECONDS:
                break
            spent += seconds(connection.execute, "INSERT INTO nbsql.documents (body, label) VALUES (%s, %s)", document)
            written += 1
    return written
