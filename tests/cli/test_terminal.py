import os
import pty
import signal
import subprocess
import time

import pytest

from tests.cli.support import start, write
from tests.support import made_up_documents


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
