from pathlib import Path

import pytest

from tests.cli.support import write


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


def test_version_and_completion(cli):
    assert cli("--version").stdout.startswith("nbsql 1.")
    cli.environment |= {"_NBSQL_COMPLETE": "complete_bash", "COMP_WORDS": "nbsql cl", "COMP_CWORD": "1"}
    assert cli().stdout.split() == ["classify"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["status", "--db", ""],
        ["--db", "", "status"],
        ["--model", "", "status"],
        ["db", "upgrade", "--db", " "],
        ["restore", "file.nbsql", "--model", ""],
        ["models", "drop", "", "--yes"],
        ["add", "--label", " ", "--text", "x"],
        ["relabel", "--label", "1", "--to", ""],
        ["remove", "--label", "1", "--source", "", "--yes"],
    ],
)
def test_an_unset_shell_variable_never_means_the_default(cli, arguments):
    assert "cannot be empty" in cli.error(*arguments, status=2)


def test_the_database_and_the_model_are_accepted_where_they_mean_nothing(cli, url, tmp_path):
    cli.environment["NBSQL_HOME"] = str(tmp_path)
    assert "not running" in cli("db", "stop", "--db", url, "--model", "news").stderr
