"""Finding PostgreSQL's programs, and fetching them."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from nbsql.database import binaries, conda_forge
from nbsql.database.embedded import Server
from nbsql.errors import ServerError


@pytest.fixture
def bare_system(monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """A system with no PostgreSQL, in a folder that root's unprivileged server can enter, unlike tmp_path."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        monkeypatch.delenv("NBSQL_POSTGRES_BIN", raising=False)
        monkeypatch.setenv("PATH", str(folder / "bin"))
        monkeypatch.setattr(binaries, "DEBIAN_FOLDER", folder)
        yield folder


@pytest.fixture
def system(bare_system: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """As `bare_system`, with nothing fetched yet, and offline."""

    async def fail(*_: object) -> None:
        raise RuntimeError("no route to host\nwith details")

    monkeypatch.setattr(conda_forge, "ROOT_FOLDER", bare_system / "nbsql")
    monkeypatch.setenv("XDG_DATA_HOME", str(bare_system))
    monkeypatch.setattr(conda_forge, "_install", fail)
    return bare_system


def install(prefix: Path, major: int, programs: tuple[str, ...] = ("initdb", "postgres"), icu: bool = True) -> Path:
    folder = prefix / "bin"
    folder.mkdir(parents=True)
    for program in programs:
        (folder / program).write_text(f"#!/bin/sh\necho '{program} (PostgreSQL) {major}.1' # {'ucol_open' * icu}\n")
    for path in (prefix, folder, *folder.iterdir()):
        path.chmod(0o755)
    return folder


async def fetch(major: int, folder: Path, *_: Path) -> None:
    install(folder, major)


def test_the_newest_whole_and_supported_install_wins(system: Path) -> None:
    install(system, 14)
    newest = install(system / "15", 15)
    install(system / "16", 16, icu=False)
    install(system / "17", 17, programs=("psql",))
    install(system / "19", 19)
    assert binaries.find() == newest


def test_only_the_major_asked_for_will_do(system: Path) -> None:
    on_path = install(system, 14)
    install(system / "18", 18)
    assert binaries.find(14) == on_path
    with pytest.raises(ServerError, match="PostgreSQL 16 is not installed"):
        binaries.find(16)


def test_a_data_folder_decides_the_major(system: Path, tmp_path: Path) -> None:
    older = install(system / "15", 15)
    install(system / "18", 18)
    server = Server(tmp_path)
    server.data.mkdir(parents=True)
    (server.data / "PG_VERSION").write_text("15\n")
    assert server.bin == older


def test_a_link_on_the_path_leads_to_the_whole_install(system: Path) -> None:
    real = install(system / "elsewhere", 17).rename(system / "elsewhere" / "programs")
    (system / "bin").mkdir()
    (system / "bin" / "initdb").symlink_to(real / "initdb")
    assert binaries.find() == real


def test_the_named_folder_comes_first_and_must_be_right(system: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    install(system / "18", 18)
    named = install(system / "14", 14)
    monkeypatch.setenv("NBSQL_POSTGRES_BIN", str(named))
    assert binaries.find() == named
    with pytest.raises(ServerError, match=r"NBSQL_POSTGRES_BIN .* holds PostgreSQL 14, while the data needs 18"):
        binaries.find(18)
    (named / "initdb").unlink()
    with pytest.raises(ServerError, match=r"NBSQL_POSTGRES_BIN .* does not hold the programs"):
        binaries.find()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root's server runs as another user")
def test_root_passes_over_programs_that_its_server_cannot_reach(system: Path) -> None:
    reachable = install(system / "15", 15)
    install(system / "18", 18).parent.chmod(0o700)
    assert binaries.find() == reachable


def test_offline_the_error_is_one_line_with_both_fixes(system: Path) -> None:
    with pytest.raises(ServerError, match=r"\A.*\(no route to host\): install it with `.*postgresql.*`.*--db\.\Z"):
        binaries.find()
    assert [path.name for path in (system / "nbsql").iterdir() if path.is_dir()] == []


def test_two_fetches_at_once_after_a_killed_one_fetch_once(
    system: Path, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    monkeypatch.setattr(conda_forge, "_install", fetch)
    install(system / "nbsql" / "postgresql-18.partial" / "build", 18, programs=("half",))
    with caplog.at_level(logging.INFO, "nbsql"), ThreadPoolExecutor() as pool:
        (folder,) = set(pool.map(binaries.find, [None, None]))
    assert sorted(path.name for path in folder.iterdir()) == ["initdb", "postgres"]
    assert caplog.text.count("fetching it from conda-forge") == 1


def test_a_fetch_works_inside_a_running_event_loop(system: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    async def notebook_cell() -> Path:
        return binaries.find()

    monkeypatch.setattr(conda_forge, "_install", fetch)
    assert asyncio.run(notebook_cell()) == system / "nbsql" / "postgresql-18" / "bin"


@pytest.mark.usefixtures("bare_system")
def test_conda_forges_build_serves_a_home(tmp_path: Path) -> None:
    """This really fetches, the first time that a user runs it."""
    server = Server(tmp_path)
    try:
        with psycopg.connect(server.start()) as connection:
            assert connection.info.server_version // 10000 == 18
            connection.execute("SET timezone = 'Europe/Paris'")
            assert connection.execute("""SELECT lower('É' COLLATE "und-x-icu")""").fetchone() == ("é",)
    finally:
        server.stop()
