"""A server of the benchmark's own, the corpora, and ways to time things."""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from nbsql.database.embedded import Server

STOCK_SETTINGS = {
    "shared_buffers": "128MB",
    "max_wal_size": "1GB",
    "jit": "on",
    "max_parallel_workers_per_gather": 2,
    "min_parallel_table_scan_size": "8MB",
}
NBSQL = str(Path(sys.executable).with_name("nbsql"))
# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)

type Documents = list[tuple[str, str]]


@dataclass
class Bench:
    options: argparse.Namespace
    folder: Path
    url: str
    sql: psycopg.Connection
    is_other: bool = False

    def nbsql(self, *arguments: object, through: Sequence[str] = ()) -> str:
        """Runs the command as a user would: on the embedded server, with no URL unless the database is another."""
        environment = {
            name: value for name, value in os.environ.items() if name not in ("NBSQL_DATABASE_URL", "NBSQL_MODEL")
        }
        environment |= {"NBSQL_HOME": str(self.folder)} | ({"NBSQL_DATABASE_URL": self.url} if self.is_other else {})
        command = [*through, NBSQL, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def peak_megabytes(self, *arguments: object) -> float:
        return int(self.nbsql(*arguments, through=[sys.executable, "-c", PEAK_MEMORY])) / 1024

    def reset(self) -> None:
        self.sql.execute("DROP SCHEMA IF EXISTS nbsql CASCADE")
        self.nbsql("db", "upgrade")
        self.sql.execute("CHECKPOINT")

    @contextmanager
    def other_database(self) -> Iterator[Bench]:
        """On the same server, so that the two can be timed in turns."""
        self.sql.execute("CREATE DATABASE other")
        url = make_conninfo(self.url, dbname="other")
        with psycopg.connect(url, autocommit=True) as connection:
            other = replace(self, url=url, sql=connection, is_other=True)
            other.reset()
            yield other
        self.sql.execute("DROP DATABASE other (FORCE)")

    def classify(self, text: str, model: str = "default") -> str:
        return self.sql.execute("SELECT nbsql.classify(%s, %s)", (text, model)).fetchone()[0]

    def learn(self, text: str, label: str, model: str = "default") -> None:
        self.sql.execute("INSERT INTO nbsql.documents (model, label, body) VALUES (%s, %s, %s)", (model, label, text))

    def bytes_on_disk(self) -> int:
        self.sql.execute("VACUUM")  # as autovacuum soon would
        return self.sql.execute(
            "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class"
            " WHERE relnamespace = 'nbsql'::regnamespace AND relkind = 'r'"
        ).fetchone()[0]

    def save(self, name: str, documents: Iterable[tuple[str, str]]) -> Path:
        with (self.folder / name).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps({"text": text, "label": label}) + "\n" for text, label in documents)
        return self.folder / name


@contextmanager
def running_bench(options: argparse.Namespace) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), 18, STOCK_SETTINGS if options.stock else None)
        try:
            with psycopg.connect(server.start(), autocommit=True) as connection:
                yield Bench(options, Path(folder), server.url, connection)
        finally:
            server.stop()


def corpora_folder() -> Path:
    if not (folder := os.environ.get("NBSQL_CORPORA")):
        sys.exit("Set NBSQL_CORPORA to a folder of NAME/train.jsonl.gz and NAME/test.jsonl.gz: see docs/benchmarks.md.")
    return Path(folder)


def corpus_names() -> list[str]:
    return sorted(path.parent.name for path in corpora_folder().glob("*/train.jsonl.gz"))


def corpus_file(name: str, split: str) -> Path:
    return corpora_folder() / name / f"{split}.jsonl.gz"


def load(name: str, split: str) -> Documents:
    with gzip.open(corpus_file(name, split), "rt", encoding="utf-8", newline="\n") as lines:
        return [(row["text"].replace("\0", " "), row["label"]) for row in map(json.loads, lines)]


def seconds(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def median_seconds(job: Callable[..., object], inputs: Iterable[object]) -> float:
    return statistics.median(seconds(job, item) for item in inputs)


def taking_turns[K](jobs: dict[K, Callable[..., object]], inputs: Sequence[object], turn: int = 30) -> dict[K, float]:
    """Medians over the same inputs, in turns, so that a machine that changes speed treats all alike."""
    samples = defaultdict(list)
    for some in batched(inputs, turn, strict=False):
        for name, job in jobs.items():
            samples[name] += [seconds(job, item) for item in some]
    return {name: statistics.median(values) for name, values in samples.items()}


def duration(value: float | None) -> str:
    return "" if value is None else f"{value:.1f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
