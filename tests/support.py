"""What several tests use."""

import json
import os
import random
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[1]
NBSQL = [sys.executable, "-m", "nbsql"]
METHODS = ["weighted", "multinomial", "complement", "presence"]
THREE_TOPICS = [("equation theorem algebra", "1"), ("government election law", "2"), ("market finance trade", "3")]


def with_database(url, name):
    return url.replace("/postgres?", f"/{name}?")


def schema_of(server, url):
    """The nbsql schema's definition, less what depends on the server that it was first installed on."""
    dump = subprocess.check_output([server.bin / "pg_dump", "--schema-only", "--schema=nbsql", url], text=True)
    varying = re.compile(r"restrict |CREATE COLLATION|SET COMPRESSION")
    return [line for line in dump.splitlines() if line and not varying.search(line)]


def made_up_documents(count, classes=3, seed=0, words=12, signal=0.25):
    """(text, label) pairs in which a share of the words, the signal, lean towards the label."""
    choose = random.Random(seed)
    documents = []
    for _ in range(count):
        label = min(choose.randrange(classes), choose.randrange(classes + 2))
        numbers = [
            int(choose.paretovariate(0.7))
            + (40 * label if choose.random() < signal else 40 * choose.randrange(classes))
            for _ in range(choose.randint(words // 2, words * 2))
        ]
        documents.append((" ".join(f"w{number}" for number in numbers), f"c{label}"))
    return documents


class Sql:
    """A connection in autocommit. A statement that would wait for ever fails the test instead."""

    def __init__(self, url):
        self.connection = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        self.connection.execute("SET statement_timeout = '60s'")
        self.notices = []
        self.connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connection.close()

    def __call__(self, query, *parameters):
        """The rows of a query, or the number of rows that a statement affected."""
        cursor = self.connection.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description else cursor.rowcount

    def value(self, query, *parameters):
        [(value,)] = self(query, *parameters)
        return value

    def learn(self, documents, model="default"):
        self(
            "INSERT INTO nbsql.documents (model, body, label) SELECT %s, * FROM unnest(%s::text[], %s::text[])",
            model,
            [text for text, _ in documents],
            [label for _, label in documents],
        )

    def scores(self, text, model="default"):
        return dict(self("SELECT label, score FROM nbsql.scores(%s, %s)", text, model))

    def probabilities(self, text, model="default"):
        return dict(self("SELECT label, probability FROM nbsql.scores(%s, %s)", text, model))

    def term_counts(self, model="default"):
        rows = self("SELECT term, label, count FROM nbsql.term_counts WHERE model = %s", model)
        return {(term, label): count for term, label, count in rows}

    def classes(self, model="default"):
        return dict(self("SELECT label, documents FROM nbsql.classes WHERE model = %s", model))

    def differences(self, model="default"):
        return self("SELECT * FROM nbsql.verify(%s)", model)


@dataclass
class Cli:
    environment: dict

    def __call__(self, *arguments, stdin="", status=0):
        command = [*NBSQL, *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | self.environment)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def error(self, *arguments, status=1, **options):
        """The message of a command that has to fail, with one line and no results."""
        result = self(*arguments, status=status, **options)
        assert result.stdout == ""
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr
