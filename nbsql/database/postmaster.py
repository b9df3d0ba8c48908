"""Tell what state a data folder's server is in, and end it.

A process id proves little: it outlives a crash, is reused after a reboot, and still answers for a zombie. So every
process of a server inherits a lock on the data folder, which the kernel drops when the last of them dies.
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple
lazy import fcntl

from psycopg.pq import PGconn, Ping

from nbsql.errors import ServerError

PORT = 5432
SUPERUSER = "postgres"
POLL_SECONDS = 0.01
STRAGGLER_SECONDS = 10
PROCESSES = Path("/proc")
# Overrides the variables that make libpq hang up by itself, which would pass for a server that does not answer.
NO_DEMANDS = "&gssencmode=disable&requirepeer="

type State = Literal["ready", "starting", "unreachable"]


class PidFile(NamedTuple):
    pid: int
    socket: str
    status: str


def read_pid_file(data: Path) -> PidFile | None:
    """What postmaster.pid says, once the server has written all of it."""
    try:
        # Counted from the end, since the second line is a path and may hold line breaks.
        pid, *_, folder, _address, _memory, status = os.fsdecode((data / "postmaster.pid").read_bytes()).splitlines()
        return PidFile(int(pid), folder, status.strip()) if status.strip().isalpha() else None
    except FileNotFoundError, ValueError:
        return None


def url(socket_folder: Path) -> str:
    # A role named nbsql would put the schema nbsql on the search path, and the user's own tables in it.
    # Without the empty hostaddr, PGHOSTADDR would send nbsql and psql to another server.
    return f"postgresql://{SUPERUSER}@/postgres?host={socket_folder}&port={PORT}&hostaddr="


def state(data: Path, socket_folder: Path) -> State:
    """Whether the server takes connections at `socket_folder`, or may soon if it is alive."""
    written = read_pid_file(data)
    if written is None or written.status == "starting":
        return "starting"
    has_socket = written.socket == str(socket_folder) and (socket_folder / f".s.PGSQL.{PORT}").exists()
    if written.status == "stopping" or not has_socket:
        return "unreachable"
    # The pid file still says "ready" after a kill, and while the server recovers from the crash of a backend.
    answer = PGconn.ping(os.fsencode(url(socket_folder) + NO_DEMANDS))
    return "starting" if answer in (Ping.REJECT, Ping.NO_RESPONSE) else "ready"


@contextmanager
def opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def claim(data: Path) -> Iterator[int]:
    """The data folder, open and locked, for a new server to inherit."""
    with opened(data) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor


def is_claimed(data: Path) -> bool:
    """Whether any process of the data folder's server is alive."""
    try:
        with opened(data) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def living_pid(data: Path) -> int | None:
    """The postmaster's process id, if it is alive and in this container."""
    written = read_pid_file(data)
    if written is None or not is_claimed(data):
        return None
    if PROCESSES.exists():
        is_alive = os.fsencode(f"\0--unix_socket_directories={written.socket}\0") in _command_line(written.pid)
    else:
        is_alive = _send(0, written.pid)
    return written.pid if is_alive else None


def halt(data: Path, name: str) -> bool:
    """End the server of the cluster called `name`, or what is left of it. Returns whether there was anything."""
    was_running = False
    deadline = time.monotonic() + STRAGGLER_SECONDS
    while (members := _members(name)) or is_claimed(data):
        was_running = True
        if pid := living_pid(data):
            # A fast shutdown. Its checkpoint takes as long as it takes.
            _send(signal.SIGINT, pid)
            deadline = time.monotonic() + STRAGGLER_SECONDS
        elif read_pid_file(data) or not is_claimed(data):
            # Backends that outlived a killed postmaster, or a server whose data folder was deleted.
            for member in members:
                _send(signal.SIGQUIT, member)
        if time.monotonic() > deadline:
            raise ServerError(
                f"{data} is in use by a server that cannot be stopped from here, perhaps in another container: "
                "stop it there, or set NBSQL_HOME to another folder."
            )
        time.sleep(POLL_SECONDS)
    return was_running


def _members(name: str) -> list[int]:
    """The postmaster has the cluster's name as an option, and the other processes have it in their titles."""
    option, title = f"\0--cluster_name={name}\0".encode(), f"postgres: {name}: ".encode()
    command_lines = {int(entry.name): _command_line(int(entry.name)) for entry in PROCESSES.glob("[0-9]*")}
    return [pid for pid, line in command_lines.items() if option in line or line.startswith(title)]


def _command_line(pid: int) -> bytes:
    with suppress(OSError):
        return (PROCESSES / str(pid) / "cmdline").read_bytes()
    return b""


def _send(number: int, pid: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
        return True
    return False
