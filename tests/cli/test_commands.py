import csv
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import NBSQL, THREE_TOPICS, made_up_documents


@pytest.fixture
def trained(sql):
    sql.learn(THREE_TOPICS)


def write(name, text):
    Path(name).write_text(text)
    return name


def test_add_then_classify_prints_the_label_alone(cli):
    added = cli("add", "--label", "2", write("doc.txt", "government election law\n"))
    assert (added.stdout, added.stderr) == ("", "New model: default\nNew label: 2\nLabel '2': 1 added.\n")
    assert cli("classify", "doc.txt").stdout == "2\n"
    assert "1 corrected" in cli("add", "--label", "3", "--text", "government election law").stderr
    assert cli.json("status")["classes"] == {"3": 1}


def test_several_files_stdin_json_and_abstaining(cli, trained):
    assert cli("classify", write("a.txt", "theorem"), write("b.txt", "trade")).stdout == "a.txt\t1\nb.txt\t3\n"
    found = cli.json("classify", stdin="election")
    assert (found["label"], list(found["probabilities"])) == ("2", ["2", "1", "3"])
    assert cli("classify", "--text", "zzqx", "--min-probability", "0.9").stdout == "\n"


def test_a_batch_gives_a_line_or_a_row_for_each_row(cli, trained):
    write("in.csv", "id,text\n1,=election law\n2,\n3,market trade\n")
    assert cli("classify", "--batch", "in.csv").stdout == "2\n1\n3\n"
    cli("classify", "--batch", "in.csv", "--output", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["text"], row["predicted_label"]) for row in rows] == [
        ("'=election law", "2"),
        ("", "1"),
        ("market trade", "3"),
    ]
    assert "input" in cli.error("classify", "--batch", "in.csv", "--output", "in.csv")
    write("all.list", write("a.txt", "trade") + "\n")
    assert cli("classify", "--batch", "all.list").stdout == "a.txt 3\n"


def test_an_import_says_what_it_read_and_did(cli):
    write("t.csv", "Text;Label\ngood film;pos\n;pos\nbad film;neg\nx;y;z;w\nfine film;pos\n")
    assert "t.csv, line 5" in (message := cli.error("import", "t.csv"))
    assert "Nothing was committed." in message
    assert "good film" in cli("import", "t.csv", "--skip-bad", "--dry-run").stdout
    summary = cli("import", "t.csv", "--skip-bad").stderr
    assert "Skipped t.csv, line 5" in summary
    assert "separated by semicolons" in summary
    assert "3 added, 1 skipped (no text), 1 skipped (malformed)." in summary
    assert cli.json("import", "-", stdin="text,label\ngood film,pos\n")["unchanged"] == 1


def test_evaluate_reports_in_text_json_and_html(cli, trained):
    write("test.csv", "text,label\ntheorem,1\nelection,2\nelection,3\n")
    text = cli("evaluate", "test.csv", "--html", "report.html").stdout
    assert "3 (2 correct, 1 incorrect)" in text
    assert "True \\ Predicted" in text
    assert "66.7%" in Path("report.html").read_text()
    report = cli.json("evaluate", "test.csv")
    assert (report["documents"], report["correct"], report["confusion"]["3"]["2"]) == (3, 2, 1)
    assert {"accuracy", "macro_f1", "ece", "classes"} <= report.keys()


def test_explain_audit_and_relabel(cli, sql, trained):
    lines = cli("explain", "--text", "election law market").stdout.splitlines()
    assert lines[0].startswith("2 (")
    assert lines.index("") < next(n for n, line in enumerate(lines) if line.startswith("Against, for 3"))
    sql.learn([("government election law now", "2"), ("government election law today", "3")])
    suspect = json.loads(cli("audit", "--json").stdout.splitlines()[0])
    assert (suspect["text"], suspect["suggested"]) == ("government election law today", "2")
    cli("relabel", "--key", suspect["key"], "--to", "2")
    assert sql.classes() == {"1": 1, "2": 3, "3": 1}


def test_dropping_a_class_or_a_model_needs_a_yes(cli, sql, trained):
    assert "--yes" in cli.error("remove", "--label", "1")
    assert "--yes" in cli.error("models", "drop", "default")
    assert len(sql.classes()) == 3
    cli("remove", "--label", "1", "--yes")
    assert "no document" in cli.error("remove", "--label", "1", "--yes")
    cli("models", "drop", "default", "--yes")
    assert cli.json("models", "list") == []


def test_a_model_is_named_before_or_after_the_command(cli):
    cli("models", "create", "news", "--alpha", "0.06", "--stem", "english")
    cli("--model", "news", "add", "--label", "a", "--text", "running")
    status = cli.json("status", "--model", "news")
    assert (status["documents"], status["settings"]["method"], status["settings"]["stem"]) == (
        1,
        "multinomial",
        "english",
    )


@pytest.mark.parametrize(
    ("arguments", "status", "fix"),
    [
        (["classify", "missing.txt"], 1, "missing.txt"),
        (["classify", "--text", "x"], 1, "nbsql add"),
        (["classify", "--text", "x", "--model", "typo"], 1, "nbsql models list"),
        (["add", "--label", "a", "table.csv"], 1, "nbsql import"),
        (["add", "--label", "a", "binary.dat"], 1, "binary.dat"),
        (["models", "create", "m", "--method", "bayes"], 1, "multinomial"),
        (["add", "--text", "x"], 2, "--label"),
        (["remove"], 2, "--key"),
        (["clasify"], 2, "classify"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_fix(cli, arguments, status, fix):
    write("table.csv", "text,label\na,b\n")
    Path("binary.dat").write_bytes(bytes(range(256)) * 9)
    assert fix in cli.error(*arguments, status=status)


def test_add_stops_on_a_label_in_another_letter_case(cli):
    cli("add", "--label", "spam", "--text", "one")
    assert "--allow-case-variants" in cli.error("add", "--label", "Spam", "--text", "two")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg://me:sEcReT@/db?host={folder}",
        "postgresql://me:sEcReT%zz@/db?host={folder}",
        "postgresql:///db?host={folder}&password=sEcReT",
        "host={folder} password=sEcReT",
        "mysql://me:sEcReT@/db",
    ],
)
def test_no_message_shows_a_password(cli, tmp_path, url):
    url = url.format(folder=tmp_path)
    messages = [cli.error("status", "--db", url), cli.error("status", url, status=2), cli.error("classify", url)]
    assert "URL" in messages[0]
    assert "sEcReT" not in "".join(messages)


def test_control_characters_never_reach_the_terminal(cli, sql):
    sql.learn([("one \x1b[2J\x9b two", "red\x1b[31m\x9b[bold]"), ("one two", "b"), ("one two three", "b")])
    for command in (["classify", "--text", "2j"], ["status"], ["audit"], ["audit", "--json"], ["evaluate"]):
        output = cli(*command).stdout
        assert "[bold]" in output
        assert not {"\x1b", "\x9b"} & set(output)


def start(cli, *arguments, **streams):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background inherits "ignore"

    command = [*NBSQL, *arguments]
    return subprocess.Popen(command, env=os.environ | cli.environment, preexec_fn=as_in_a_terminal, **streams)


def test_a_closed_pipe_is_quiet(cli, trained):
    with start(cli, "classify", "--text", "x", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_ends_an_import_cleanly_and_a_terminal_shows_progress(cli, sql):
    write("big.csv", "text,label\n" + "".join(f"{text},{label}\n" for text, label in made_up_documents(2000, words=4)))
    sql.learn([("first", "c0")])
    sql("BEGIN; LOCK nbsql.documents IN SHARE MODE")  # keeps the import at work for as long as we like
    ours, terminal = pty.openpty()
    cli.environment["TERM"] = "xterm"
    with start(cli, "import", "big.csv", stderr=terminal) as process:
        os.close(terminal)
        screen = b""
        while b"Learning" not in screen:
            screen += os.read(ours, 1000)
        while not sql("SELECT FROM pg_locks WHERE NOT granted"):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        while b"committed" not in screen:
            screen += os.read(ours, 1000)
    os.close(ours)
    sql("ROLLBACK")
    assert process.returncode == 130
    assert b"Interrupted. Nothing was committed." in screen
    assert cli.json("import", "big.csv", "--no-tune")["added"] == 2000


def test_classify_loads_no_heavy_library(cli, trained):
    cli.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = {line.split("|")[-1].strip() for line in cli("classify", write("a.txt", "law")).stderr.splitlines()}
    assert "psycopg" in loaded
    assert not loaded & {"sqlalchemy", "alembic", "numpy", "rich", "chardet", "jinja2"}


def test_version_and_completion(cli):
    assert cli("--version").stdout.startswith("nbsql 1.")
    cli.environment |= {"_NBSQL_COMPLETE": "complete_bash", "COMP_WORDS": "nbsql cl", "COMP_CWORD": "1"}
    assert cli().stdout.split() == ["classify"]
