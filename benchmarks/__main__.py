import argparse
import os
import platform

from benchmarks import accuracy, features, scale, speed
from benchmarks.bench import corpus_names, running_bench

SUITES = {
    "speed": speed.run,
    "accuracy": accuracy.run,
    "small-data": accuracy.run_small,
    "audit": accuracy.run_audit,
    "features": features.run,
    "live": scale.run_live,
    "scale": scale.run,
}

parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    description="Runs nbsql and its peers side by side, and prints the tables of docs/benchmarks.md.",
    epilog="NBSQL_CORPORA names the folder of corpora, which every suite but `scale` needs.",
)
parser.add_argument("suites", nargs="*", choices=SUITES, help="each is a section of that page; default: speed")
parser.add_argument("--stock", action="store_true", help="use PostgreSQL's default settings, not the embedded server's")
parser.add_argument("--corpus", action="append", help="measure accuracy on this corpus only; repeatable")
parser.add_argument("--documents", type=int, default=1_000_000, help="the larger size for `scale`")
parser.add_argument("--rounds", type=int, default=3, help="how many times `speed` times each import and batch")
parser.add_argument("--database-peers-only", action="store_true", help="leave river and fastText out of `speed`")
options = parser.parse_args()
if options.suites != ["scale"] and (unknown := set(options.corpus or ()) - set(corpus_names())):
    parser.error(f"there is no corpus {unknown.pop()}; choose from {', '.join(corpus_names())}")

with running_bench(options) as bench:
    version = bench.sql.execute("SHOW server_version").fetchone()[0]
    print(f"PostgreSQL {version}, Python {platform.python_version()}, {os.process_cpu_count()} cores\n")
    for suite in options.suites or ["speed"]:
        SUITES[suite](bench)
