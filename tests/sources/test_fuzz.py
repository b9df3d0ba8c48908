"""Whatever the bytes, reading gives storable records or a SourceError."""

import gzip
import io
import json
import os
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import nbsql.sources
from nbsql.errors import SourceError
from nbsql.sources import FORMATS, ReadOptions, open_output, open_source, read_document

ROUNDS = int(os.environ.get("NBSQL_FUZZ_ROUNDS", "80"))
ROWS = [("text", "label"), ("a café, open late", "a"), ("the second one here", "b"), ("and then a third", "a")]
OBJECTS = [{"text": text, "label": label, "more": {"n": [1]}} for text, label in ROWS[1:]]
CSV = "".join(f'"{text}",{label}\n' for text, label in ROWS)
MAIL = (
    "From: a@example.com\nSubject: =?utf-8?q?caf=C3=A9?=\nContent-Type: multipart/mixed; boundary=b\n\n"
    "--b\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n<p>a=20b</p>\n--b--\n"
)
TEXTS = {
    "t.csv": CSV,
    "t.tsv": "".join(f"{label}\t{text}\n" for text, label in ROWS[1:]),
    "t.txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "t.json": json.dumps(OBJECTS, indent=1),
    "t.jsonl": "\n".join(map(json.dumps, OBJECTS)),
    "t.labels": "doc.txt a\n./doc.txt b\n",
    "t.list": "doc.txt\n./doc.txt\n",
    "t.eml": MAIL,
    "t.mbox": f"From a@example.com Mon Jan  1 10:00:00 2024\n{MAIL}\n" * 2,
}
SPLINTERS = [
    *(bytes([byte]) for byte in b'\0\t\n\r ",;:[]{}\\=0\xff\xc3'),
    b"\\ud800",
    b"sep=",
    b"null",
    b"\xff\xfe",
    b"\n\n",
]


def mutate(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.randint(1, 5)):
        start = chance.randint(0, len(data))
        end = start + chance.choice([0, 0, 1, 1, 1, 8, 40, len(data)])
        data = data[:start] + chance.choice([*SPLINTERS, b"", chance.randbytes(1), data[start:end] * 2]) + data[end:]
    return data


@contextmanager
def only_clear_errors() -> Iterator[None]:
    """Any exception becomes a SourceError, so make sure that none of them is a slip of our own."""
    try:
        yield
    except SourceError as error:
        if (cause := error.__cause__) and isinstance(cause, LookupError | TypeError | AttributeError | StopIteration):
            trace = cause.__traceback__
            while trace and trace.tb_next:
                trace = trace.tb_next
            if trace and trace.tb_frame.f_globals["__name__"].startswith(nbsql.sources.__name__):
                raise


@pytest.mark.parametrize("name", [*TEXTS, "t.csv.gz", "t.xlsx", "t.parquet", "t.zip", "t.tar"])
def test_damaged_files(
    name: str, save: Callable[..., Path], pack: Callable[..., bytes], workbook: Callable[..., bytes]
) -> None:
    parquet = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(OBJECTS), parquet)
    tree = {"a/1.txt": "some words", "b/2.eml": MAIL}
    sound = {name: text.encode() for name, text in TEXTS.items()} | {
        "t.csv.gz": gzip.compress(CSV.encode(), mtime=0),
        "t.xlsx": workbook(Sheet=ROWS),
        "t.parquet": parquet.getvalue(),
        "t.zip": pack("zip", tree),
        "t.tar": pack("tar", tree)[:3072],
    }
    save("doc.txt", "some words")
    chance = random.Random(name)
    for _ in range(ROUNDS):
        path = save(chance.choice([name, name, "unnamed"]), mutate(sound[name], chance))
        options = ReadOptions(
            skip_bad=chance.random() < 0.7,
            header=chance.choice([None, None, True, False]),
            format=chance.choice(FORMATS) if chance.random() < 0.1 else None,
            key_column=chance.choice([None, None, None, "1"]),
        )
        with only_clear_errors():
            assert b"\0" not in read_document(path).encode()
        with only_clear_errors(), open_source(path, options) as source:
            for record in source:
                assert b"\0" not in f"{record.text}{record.label}{record.key}{record.problem}".encode()
        with (
            only_clear_errors(),
            open_source(path, options, labelled=False) as source,
            open_output(path.with_name(chance.choice(["out.csv", "out.jsonl"])), source) as output,
        ):
            for record in source:
                output.write(record, "a", 0.5)
