"""Runs the manual's examples, each page in order on a database of its own.

In a `console` block, the lines after a `$ command` are its output. A `text` block right after a `sql` block is what
psql prints. A `pycon` block is a doctest. "..." stands for anything.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from nbsql.cli.app import build
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(console|sql|pycon)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def output_of(command, stdin=""):
    done = subprocess.run(command, shell=True, input=stdin, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, f"{command}\n{stdin}\n{done.stdout}"
    return done.stdout


def check(expected, found):
    assert doctest.OutputChecker().check_output(expected, found, LOOSELY), f"expected\n{expected}\nfound\n{found}"


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, url, server, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("node_modules"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NBSQL_DATABASE_URL", url)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), str(server.bin), os.environ["PATH"]]))
    names = {}
    for kind, code, printed in BLOCK.findall(page.read_text()):
        if kind == "console":
            for command, expected in COMMAND.findall(code):
                check(expected, output_of(command))
        elif kind == "sql":
            check(printed, output_of('psql -Xq -v ON_ERROR_STOP=1 -P footer=off "$NBSQL_DATABASE_URL"', code))
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, None)
            assert doctest.DocTestRunner(optionflags=LOOSELY).run(example, clear_globs=False).failed == 0
            names = example.globs
    if "nb" in names:
        names["nb"].close()


def test_the_command_reference_is_up_to_date():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "cli_reference.py"], text=True)
    assert (ROOT / "docs" / "cli.md").read_text() == generated, "python scripts/cli_reference.py > docs/cli.md"


def test_every_command_has_an_example_in_its_help():
    commands = [typer.main.get_command(build())]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
    assert len(commands) > 25
    assert [command.name for command in commands if "Example: " not in command.help] == []


def test_every_public_sql_name_and_error_code_is_documented(sql):
    page = (ROOT / "docs" / "sql.md").read_text()
    names = sql("""SELECT proname FROM pg_proc WHERE pronamespace = 'nbsql'::regnamespace
                   UNION SELECT relname FROM pg_class WHERE relnamespace = 'nbsql'::regnamespace AND relkind = 'v'""")
    codes = {
        code for file in (ROOT / "migrations" / "sql").iterdir() for code in re.findall(r"NB\d{3}", file.read_text())
    }
    assert [name for (name,) in names if not name.startswith("_") and f"nbsql.{name}" not in page] == []
    assert codes == set(re.findall(r"NB\d{3}", page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
