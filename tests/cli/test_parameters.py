import pytest

from tests.cli.support import write


@pytest.mark.parametrize("command", [[], ["import"], ["models", "create"]])
def test_help_shows_no_value_after_a_flag(cli, command):
    text = cli(*command, "--help").stdout
    assert "--help" in text
    assert "bool" not in text


@pytest.mark.parametrize("value", ["2", "-1", "high"])
def test_a_number_is_still_checked(cli, value):
    assert "--min-probability" in cli.error("classify", "--text", "x", "--min-probability", value, status=2)


def test_classify_loads_no_heavy_library(cli, trained):
    cli.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = {line.split("|")[-1].strip() for line in cli("classify", write("a.txt", "law")).stderr.splitlines()}
    assert "psycopg" in loaded
    assert not loaded & {"sqlalchemy", "alembic", "numpy", "rich", "chardet", "jinja2", "pydantic"}
