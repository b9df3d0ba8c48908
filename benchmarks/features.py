"""Every other feature, on short texts with 77 and 1,000 classes, and on Chinese."""

import csv
from collections import defaultdict
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from benchmarks import generated
from benchmarks.bench import Bench, Documents, duration, heading, load, median_seconds, row, seconds
from nbsql import Classifier

SIZE = 5000
TEST_SIZE = 1000
FORMAT_ROWS = 50_000
TABLE_ROWS = 100_000


def run(bench: Bench) -> None:
    corpora = {
        "77 classes": load("banking77", "train"),
        "1,000 classes": list(generated.documents(SIZE + TEST_SIZE, classes=1000, words=12)),
        "Chinese": load("zh_thucnews", "train"),
    }
    times = defaultdict(list)
    for documents in corpora.values():
        for job, took in _time_features(bench, documents[:SIZE], documents[SIZE : SIZE + TEST_SIZE]).items():
            times[job].append(took)
    heading(f"Features, with {SIZE:,} short documents", "Job", *corpora)
    for job, cells in times.items():
        row(job, *cells)
    _time_formats(bench)
    _time_large_table(bench)


def _time_features(bench: Bench, training: Documents, test: Documents) -> dict[str, str]:
    bench.reset()
    train_file, test_file = bench.save("train.jsonl", training), bench.save("test.jsonl", test)
    texts, export = [text for text, _ in test[:50]], bench.folder / "model.nbsql"
    times = {"`import --no-tune`": seconds(bench.nbsql, "import", train_file, "--no-tune")}
    size = bench.bytes_on_disk()
    commands = {
        "`tune`": ["tune"],
        f"`evaluate`, {TEST_SIZE:,} documents": ["evaluate", test_file],
        "`audit`, or `evaluate` by leave-one-out": ["audit"],
        "`explain`": ["explain", "--text", texts[0]],
        "`status`": ["status"],
        "`verify`": ["verify"],
        "`export`": ["export", export],
        "`relabel`, a class": ["relabel", "--label", training[0][1], "--to", "renamed"],
        "`rebuild`": ["rebuild"],
        "`restore`": ["restore", export, "--model", "restored"],
    }
    times |= {job: seconds(bench.nbsql, *arguments) for job, arguments in commands.items()}

    def query(statement: str, *values: object) -> None:
        bench.sql.execute(statement, values or None)

    with Classifier(bench.url) as nb:
        keys = [key for (key,) in bench.sql.execute("SELECT key FROM nbsql.documents WHERE model = 'default' LIMIT 50")]
        one_at_a_time = {
            "SQL `classify`": (bench.classify, texts),
            "Python `classify`": (nb.classify, texts),
            "SQL `explain`": (partial(query, "SELECT * FROM nbsql.explain(%s)"), texts[:10]),
            "Python `explain`": (nb.explain, texts[:10]),
            "SQL `INSERT`": (lambda document: bench.learn(*document), test[:50]),
            "Python `add`": (lambda document: nb.add(*document), test[50:100]),
            "SQL `DELETE`": (partial(query, "DELETE FROM nbsql.documents WHERE model = 'default' AND key = %s"), keys),
        }
        times |= {job: median_seconds(*work) for job, work in one_at_a_time.items()}

    query("DROP TABLE IF EXISTS own")
    query("CREATE TABLE own AS SELECT key, label, body FROM nbsql.documents WHERE model = 'restored'")
    query("ALTER TABLE own ADD PRIMARY KEY (key)")
    times["SQL `attach`"] = seconds(query, "SELECT nbsql.attach('own', model => 'attached')")
    return {job: duration(took) for job, took in times.items()} | {"On disk, a document": f"{size // SIZE:,} B"}


def _time_formats(bench: Bench) -> None:
    documents = list(generated.documents(FORMAT_ROWS))
    files = [
        bench.save("rows.jsonl", documents),
        *(bench.folder / f"rows.{kind}" for kind in ("csv", "xlsx", "parquet")),
    ]
    with files[1].open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *documents])
    with xlsxwriter.Workbook(files[2]) as workbook:
        sheet = workbook.add_worksheet()
        for number, cells in enumerate([("text", "label"), *documents]):
            sheet.write_row(number, 0, cells)
    pq.write_table(pa.table(dict(zip(("text", "label"), zip(*documents, strict=True), strict=True))), files[3])
    heading(f"Reading {FORMAT_ROWS:,} rows with `import --dry-run`", "Format", "Time")
    for path in files:
        row(path.suffix, duration(seconds(bench.nbsql, "import", path, "--dry-run", "--model", "unused")))


def _time_large_table(bench: Bench) -> None:
    bench.reset()
    bench.sql.execute("CREATE TABLE large (id serial PRIMARY KEY, body text, label text, seen boolean)")
    with bench.sql.cursor().copy("COPY large (body, label) FROM STDIN") as copy:
        for document in generated.documents(TABLE_ROWS, words=20):
            copy.write_row(document)
    bench.sql.execute("CREATE TABLE queries AS SELECT body FROM large LIMIT 10000; ANALYZE")
    classify_all = "SELECT count(nbsql.classify(body)) FROM queries"
    statements = {
        "`attach`": "SELECT nbsql.attach('large')",
        "Update another column of every row": "UPDATE large SET seen = true",
        "Relabel 1,000 rows": "UPDATE large SET label = 'other' WHERE id <= 1000",
        "`verify`": "SELECT * FROM nbsql.verify()",
        "`SELECT nbsql.classify(body)` of 10,000 rows": classify_all,
        "The same without parallel workers": f"SET LOCAL max_parallel_workers_per_gather = 0; {classify_all}",
    }
    heading(f"A table of {TABLE_ROWS:,} rows of 20 words", "Job", "Time")
    for job, statement in statements.items():
        row(job, duration(seconds(bench.sql.execute, statement)))
    bench.sql.execute("DROP TABLE large, queries")
