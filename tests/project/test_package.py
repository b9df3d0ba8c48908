"""The built package, away from the checkout, and the other ways that the schema gets installed."""

import os
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import psycopg
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from tests.support import ROOT, schema_of


def test_a_wheel_built_from_the_sdist_does_the_main_job_with_no_other_step(tmp_path, server):
    [sdist] = SdistBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    [source] = (tmp_path / "source").iterdir()
    [wheel] = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "installed")
        assert {"nbsql/py.typed", "nbsql/evaluation/report.html"} <= set(archive.namelist())
    environment = os.environ | {"NBSQL_HOME": str(tmp_path / "a home"), "PYTHONPATH": str(tmp_path / "installed")}

    def run(*command):
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).strip()

    nbsql = (sys.executable, "-m", "nbsql")
    assert run(sys.executable, "-c", "import nbsql; print(nbsql.__file__)").startswith(str(tmp_path))
    (tmp_path / "doc.txt").write_text("government election law")
    try:
        run(*nbsql, "add", "--label", "2", "doc.txt")
        assert run(*nbsql, "classify", "doc.txt") == "2"
        insert = "INSERT INTO nbsql.documents (label, body) VALUES ('3', 'market trade')"
        run(server.bin / "psql", "-X", run(*nbsql, "db", "url"), "-c", insert)
        assert run(*nbsql, "classify", "--text", "market") == "3"
    finally:
        run(*nbsql, "db", "stop")


def test_the_declared_libraries_are_those_that_the_package_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = sum(project["optional-dependencies"].values(), project["dependencies"])
    code = "\n".join(file.read_text() for file in (ROOT / "nbsql").rglob("*.py"))
    modules = set(re.findall(r"^ *(?:lazy )?(?:import|from(?= [\w.]+ import)) (\w+)", code, re.MULTILINE))
    distributions = packages_distributions()
    imported = {distributions[module][0] for module in modules - sys.stdlib_module_names - {"nbsql"}}
    assert {name.lower().replace("_", "-") for name in imported} == {re.match(r"[\w-]+", r)[0] for r in requirements}


def test_a_named_database_needs_nothing_that_windows_lacks(url, tmp_path):
    """Without the Unix modules, the Unix functions of os, and the libraries that Windows does not get."""
    script = """
import os, sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios", "filelock", "rattler"]))
for name in "geteuid getuid fork fwalk chown sync O_DIRECTORY".split():
    delattr(os, name)
from nbsql.cli import main
main()
"""

    def nbsql(*arguments):
        return subprocess.check_output([sys.executable, "-c", script, *arguments, "--db", url], cwd=tmp_path, text=True)

    nbsql("db", "upgrade")
    nbsql("import", ROOT / "examples" / "tickets.csv")
    assert nbsql("classify", "--text", "I was charged twice") == "billing\n"
    assert "Accuracy" in nbsql("evaluate")
    assert nbsql("db", "url") == f"{url}\n"


def test_the_compose_files_script_installs_the_same_schema(server, url, new_database):
    other = new_database()
    environment = {
        "PATH": f"{server.bin}{os.pathsep}{os.environ['PATH']}",
        "POSTGRES_USER": "postgres",
        "POSTGRES_DB": other,
        "NBSQL_MIGRATIONS": str(ROOT / "migrations"),
    }
    subprocess.run([ROOT / "scripts" / "docker-init.sh"], env=environment, check=True)
    assert schema_of(server, other) == schema_of(server, url)
    with psycopg.connect(other) as theirs, psycopg.connect(url) as ours:
        query = "TABLE nbsql.alembic_version"
        assert theirs.execute(query).fetchall() == ours.execute(query).fetchall()
