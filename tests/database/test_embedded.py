"""The embedded server, on real clusters in temporary homes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg
import pytest
import sqlalchemy

from nbsql.database import account, embedded, postmaster
from nbsql.database.embedded import Server
from nbsql.errors import ServerError

PRINT_URL = [sys.executable, "-c", "from nbsql.database import embedded; print(embedded.start())"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def query(url: str, statement: str) -> Any:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement.encode())
        return cursor.fetchall()[0][0] if cursor.description else None


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def pid_of(server: Server) -> int:
    pid = postmaster.living_pid(server.data)
    assert pid
    return pid


def start_command(home: Path, **environment: str) -> subprocess.Popen[str]:
    environment = {**os.environ, "NBSQL_HOME": str(home), **environment}
    return subprocess.Popen(PRINT_URL, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True)


@pytest.fixture(scope="module")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """One cluster for the tests that need no new one, in an awkward home inside a private folder."""
    private = tmp_path_factory.mktemp("private")
    server = Server(private / ("long" * 40) / 'it\'s "my" $HOME, 100% données')
    try:
        query(server.start(), "CREATE TABLE kept AS SELECT 'naïve' AS word")
        yield server
    finally:
        server.stop()


@pytest.fixture
def running(shared: Server) -> Server:
    shared.start()
    return shared


@pytest.fixture
def new(tmp_path: Path) -> Iterator[Server]:
    server = Server(tmp_path / "home")
    yield server
    server.stop()


def assert_serves_its_data(server: Server) -> None:
    assert query(embedded.start(server.home), "SELECT word FROM kept") == "naïve"


def test_clients_parse_the_url_whatever_the_environment_says(running: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PGPORT", "1")
    for name in ("PGHOST", "PGUSER", "PGDATABASE"):
        monkeypatch.setenv(name, "/nowhere")
    assert_serves_its_data(running)
    with sqlalchemy.create_engine(running.url, poolclass=sqlalchemy.NullPool).connect() as connection:
        assert connection.scalar(sqlalchemy.text("SELECT word FROM kept")) == "naïve"
    assert running.run("psql", running.url, "-Atc", "SELECT count(*) FROM kept") == "1\n"


def test_no_address_in_the_environment_leads_to_another_server(
    running: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PGHOSTADDR", "not an address")
    assert_serves_its_data(running)


def test_settings_are_durable_and_private(running: Server) -> None:
    expected = {"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on", "jit": "off"}
    expected |= {"listen_addresses": "", "server_encoding": "UTF8", "dynamic_shared_memory_type": "mmap"}
    assert {name: query(running.url, f"SHOW {name}") for name in expected} == expected
    for folder in (running.socket, running.data, running.data.parent, running.home.parent.parent):
        assert folder.stat().st_mode & 0o777 == 0o700


def test_a_relative_home_names_the_same_server(running: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(running.home.parent)
    monkeypatch.setenv("NBSQL_HOME", running.home.name)
    assert embedded.start() == running.url


def test_the_default_home_is_in_the_users_data_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert embedded.default_home() == tmp_path / "nbsql"


@pytest.mark.parametrize(("name", "value"), [("PGGSSENCMODE", "require"), ("PGREQUIREPEER", "x"), ("PGSSLMODE", "x")])
def test_a_clients_own_demands_do_not_restart_the_server(
    running: Server, name: str, value: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    before = pid_of(running)
    monkeypatch.setenv(name, value)
    running.start()
    assert pid_of(running) == before


def test_stop_says_whether_it_ran_and_the_url_survives(running: Server) -> None:
    with psycopg.connect(running.url, autocommit=True):
        assert embedded.stop(running.home)
    assert not embedded.stop(running.home)
    assert not running.socket.exists()
    assert embedded.start(running.home) == running.url
    assert_serves_its_data(running)


def test_stop_creates_nothing(new: Server) -> None:
    assert not new.stop()
    assert not new.home.exists()


def test_commands_that_start_at_once_in_a_bad_environment_share_a_server(new: Server) -> None:
    bad = {"LANG": "xx_YY.bad", "LC_ALL": "xx_YY.bad", "PGPORT": "port", "PGDATA": "/nowhere", "PGOPTIONS": "-c no=1"}
    commands = [start_command(new.home, **bad) for _ in range(3)]
    # The output would never end if the server had inherited it.
    assert [command.communicate(timeout=120)[0] for command in commands] == [f"{new.url}\n"] * 3
    assert new.log.read_text().count("ready to accept connections") == 1
    assert os.getsid(pid_of(new)) not in {os.getsid(0), *(command.pid for command in commands)}


def test_commands_killed_during_initdb_and_start_up_leave_nothing_in_the_way(new: Server) -> None:
    for sign_of_progress in ("initdb-*/data/PG_VERSION", "data/postmaster.pid"):
        with start_command(new.home) as command:
            wait_for(lambda: any(new.data.parent.glob(sign_of_progress)))  # noqa: B023
            command.kill()
    assert query(new.start(), "SELECT 1") == 1


def test_recovers_from_kill_9_with_a_busy_backend_left_over(running: Server) -> None:
    with psycopg.connect(running.url, autocommit=True) as connection:
        connection.execute("CREATE TABLE committed AS SELECT 7 AS number")
        connection.pgconn.send_query(b"DO $$ BEGIN LOOP END LOOP; END $$")
        wait_for(lambda: query(running.url, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'DO %'"))
        os.kill(pid_of(running), signal.SIGKILL)
        wait_for(lambda: not postmaster.living_pid(running.data))
        assert query(running.start(), "SELECT number FROM committed") == 7
        connection.close()


def test_waits_for_the_recovery_that_follows_a_backends_crash(running: Server) -> None:
    logged = len(running.log.read_text())
    with psycopg.connect(running.url, autocommit=True) as connection:
        os.kill(connection.info.backend_pid, signal.SIGKILL)
    wait_for(lambda: "terminated by signal 9" in running.log.read_text()[logged:])
    assert_serves_its_data(running)


@pytest.mark.parametrize("is_zombie", [False, True])
def test_a_stale_pid_is_neither_believed_nor_signalled(running: Server, is_zombie: bool) -> None:
    pid_file = running.data / "postmaster.pid"
    after_pid = pid_file.read_bytes().partition(b"\n")[2]
    running.stop()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=account.server_id()) as bystander:
        if is_zombie:
            bystander.kill()
            os.waitid(os.P_PID, bystander.pid, os.WEXITED | os.WNOWAIT)
        pid_file.write_bytes(b"%d\n%s" % (bystander.pid, after_pid))
        assert not running.stop()
        assert_serves_its_data(running)
        assert is_zombie or bystander.poll() is None


def test_recovers_when_a_cleaner_removes_the_socket(running: Server) -> None:
    (running.socket / ".s.PGSQL.5432").unlink()
    assert_serves_its_data(running)
    shutil.rmtree(running.socket)
    assert_serves_its_data(running)


def test_a_copied_home_is_another_server_and_a_deleted_one_starts_afresh(running: Server, new: Server) -> None:
    pid_file = (running.data / "postmaster.pid").read_bytes()
    running.stop()
    shutil.copytree(running.home, new.home)
    (new.data / "postmaster.pid").write_bytes(pid_file)
    running.start()
    query(new.start(), "UPDATE kept SET word = 'copy'")
    assert_serves_its_data(running)
    shutil.rmtree(new.home)
    assert query(new.start(), "SELECT to_regclass('kept')") is None


def test_a_standby_can_be_made_and_given_settings(running: Server, new: Server) -> None:
    running.run("pg_basebackup", "-d", running.url, "--checkpoint=fast", "--no-sync", "-R", "-D", new.data)
    new.settings["work_mem"] = "7MB"
    assert query(new.start(), "SELECT pg_is_in_recovery()")
    assert query(new.url, "SHOW work_mem") == "7MB"
    assert_serves_its_data(new)


def test_the_log_holds_no_documents_and_stays_small(running: Server) -> None:
    logged = running.log.read_text()
    with pytest.raises(psycopg.DataError):
        query(running.start(), "SELECT 'a secret document'::integer")
    assert running.log.read_text() == logged
    running.log.write_bytes(b"old\n" * embedded.LOG_LIMIT_BYTES)
    running.start()
    assert running.log.stat().st_size < embedded.LOG_LIMIT_BYTES


def test_a_failed_start_gives_the_servers_reason(shared: Server) -> None:
    shared.stop()
    with pytest.raises(ServerError, match=r"did not start \(.*work_mem.*\): see .*postgres\.log"):
        Server(shared.home, settings={"work_mem": "plenty"}).start()


def test_a_home_that_is_a_file_is_explained(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    with pytest.raises(ServerError, match="set NBSQL_HOME"):
        embedded.start(tmp_path / "file")


def test_windows_is_told_to_name_a_database(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ServerError, match=r"winget install .* --db"):
        embedded.start(tmp_path)


def test_a_link_in_place_of_the_socket_folder_is_refused(shared: Server, tmp_path: Path) -> None:
    shared.stop()
    shared.socket.symlink_to(tmp_path)
    try:
        with pytest.raises(ServerError, match="is not a folder of yours"):
            shared.start()
    finally:
        shared.socket.unlink()


@needs_root
def test_another_users_socket_folder_is_refused(shared: Server) -> None:
    shared.stop()
    shared.socket.mkdir(mode=0o700)
    shutil.chown(shared.socket, "nobody")
    try:
        with pytest.raises(ServerError, match="is not a folder of yours"):
            shared.start()
    finally:
        shared.socket.rmdir()


@needs_root
def test_root_leaves_another_users_data_alone(tmp_path: Path) -> None:
    folder = Server(tmp_path).data.parent
    folder.mkdir()
    shutil.chown(folder, "nobody")
    with pytest.raises(ServerError, match="belongs to another user"):
        embedded.start(tmp_path)


@needs_root
def test_roots_server_is_unprivileged_and_closed_to_nobody(running: Server) -> None:
    status = Path(f"/proc/{pid_of(running)}/status").read_text()
    assert f"Uid:\t{account.server_id()}\t" in status
    assert "CapEff:\t0000000000000000" in status
    for command in ([str(running.bin / "psql"), running.url, "-c", "SELECT 1"], ["ls", str(running.data)]):
        attempt = subprocess.run(command, user="nobody", cwd="/", env=account.ENVIRONMENT, capture_output=True)
        assert b"Permission denied" in attempt.stderr
