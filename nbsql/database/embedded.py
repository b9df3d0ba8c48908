"""The private PostgreSQL that starts by itself when no database is named."""

import logging
import os
import stat
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO
lazy import shutil
lazy import tempfile

lazy import filelock

from nbsql.database import account, postmaster
from nbsql.errors import ServerError
lazy from nbsql.database import binaries, tuning

# Not TMPDIR, which differs between shells and may be too long: a socket's path holds about 100 bytes.
SOCKETS = Path("/tmp")
LARGE_PRIME = 0x9E3779B97F4A7C55
TUNING_FILE = "nbsql.conf"
LOG_LIMIT_BYTES = 1_000_000
QUIET_WAIT_SECONDS = 3


def start(home: Path | None = None) -> str:
    """The URL of the embedded server, which is started, and created, if need be."""
    return Server(home or default_home()).start()


def stop(home: Path | None = None) -> bool:
    """Stop the embedded server. Returns whether it was running."""
    return Server(home or default_home()).stop()


def default_home() -> Path:
    return Path(os.environ.get("NBSQL_HOME") or account.data_folder())


class Server:
    """A PostgreSQL cluster kept under `home`, which only this user can reach.

    `major` picks the version of a new cluster. `settings` override all others, from the next start on.
    """

    def __init__(self, home: Path, major: int | None = None, settings: Mapping[str, object] | None = None) -> None:
        if sys.platform == "win32":
            raise ServerError(
                "The embedded server does not run on Windows: install PostgreSQL with "
                "`winget install PostgreSQL.PostgreSQL.18`, and name a database with --db."
            )
        self.home = Path(os.path.expanduser(home)).resolve()  # noqa: PTH111 (pathlib's raises on an unknown ~user)
        self.settings = dict(settings or {})
        self._major = major
        # The home may be any folder, and keeps its permissions. This one inside it is private.
        self._folder = self.home / "server"
        self.data = self._folder / "data"
        self.log = self._folder / "postgres.log"
        # A remainder tells homes apart as well as a digest would, and spares every command the import of hashlib.
        self._name = f"nbsql-{int.from_bytes(os.fsencode(f'{os.geteuid()}:{self.home}')) % LARGE_PRIME:016x}"
        self.socket = SOCKETS / self._name
        self.url = postmaster.url(self.socket)

    @cached_property
    def bin(self) -> Path:
        """The folder of the programs that suit the data."""
        version = self.data / "PG_VERSION"
        return binaries.find(int(version.read_text()) if version.exists() else self._major, spare_folder=self.home)

    def start(self) -> str:
        """Return the URL once the server takes connections."""
        with self._explained("start"):
            if self._state() != "ready":
                with self._lock():
                    self._bring_up()
            self._trim_log()
        return self.url

    def stop(self) -> bool:
        """Shut down cleanly, ending open connections. Returns whether the server was running."""
        with self._explained("stop"), ExitStack() as stack:
            if self._folder.exists():
                stack.enter_context(self._lock())
            was_running = postmaster.halt(self.data, self._name)
            with suppress(OSError):
                self.socket.rmdir()
        return was_running

    def run(self, program: str, *arguments: str | Path, user: int | None = None) -> str:
        """Run one of PostgreSQL's programs as the server's user, and return its output.

        A `Path` argument is a folder for the program to work in, such as a data folder. It is created if need be.
        """
        command = [str(self.bin / program)]
        descriptors: list[int] = []
        with ExitStack() as stack:
            for argument in arguments:
                if isinstance(argument, Path):
                    argument.mkdir(mode=0o700, parents=True, exist_ok=True)
                    account.hand_over(argument, user)
                    descriptors.append(stack.enter_context(postmaster.opened(argument)))
                    argument = account.path_to(argument.resolve(), descriptors[-1])
                command.append(argument)
            result = account.run(command, inherit=descriptors, user=user)
        if result.returncode:
            raise ServerError(
                f"{program} failed ({_cause(result.stderr)}): correct that, or name a database with --db."
            )
        return result.stdout

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServerError(
                f"Cannot {action} the embedded server in {self.home} ({error}): "
                "set NBSQL_HOME to a folder of your own, or name a database with --db."
            ) from error

    def _lock(self) -> filelock.BaseFileLock:
        """The lock that lets one command at a time create, start or stop the server."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # Root too stops here, or `sudo nbsql` would take a user's data away.
        if self._folder.stat().st_uid != os.geteuid():
            raise ServerError(
                f"{self._folder} belongs to another user: run nbsql as that user, or set NBSQL_HOME to another folder."
            )
        self._folder.chmod(0o700)
        return filelock.FileLock(self._folder / "lock", mode=0o600, poll_interval=postmaster.POLL_SECONDS)

    def _state(self) -> postmaster.State:
        return postmaster.state(self.data, self.socket) if self._socket_is_private() else "unreachable"

    def _socket_is_private(self) -> bool:
        try:
            found = self.socket.lstat()
        except FileNotFoundError:
            return False
        return stat.S_ISDIR(found.st_mode) and found.st_uid == account.server_id() and not found.st_mode & 0o077

    def _bring_up(self) -> None:
        if self._becomes_ready():
            return
        postmaster.halt(self.data, self._name)
        if not self.data.exists():
            self._create()
        self._make_socket_folder()
        with self.log.open("ab") as log:
            log_start = log.tell()
            self._launch(log)
        if not self._becomes_ready():
            cause = _cause(self.log.read_bytes()[log_start:].decode(errors="replace"))
            raise ServerError(
                f"The embedded server did not start ({cause}): see {self.log}, or name a database with --db."
            )

    def _becomes_ready(self) -> bool:
        """Wait for as long as the server is starting: recovery from a crash has no time limit."""
        announce_at = time.monotonic() + QUIET_WAIT_SECONDS
        while postmaster.is_claimed(self.data):
            if (state := self._state()) != "starting":
                return state == "ready"
            if postmaster.read_pid_file(self.data) and not postmaster.living_pid(self.data):
                break
            if time.monotonic() > announce_at:
                logging.getLogger("nbsql").info("Waiting for the embedded server to start or recover; see %s", self.log)
                announce_at = float("inf")
            time.sleep(postmaster.POLL_SECONDS)
        return False

    def _create(self) -> None:
        """The data folder appears by a rename, so one that exists is whole."""
        for abandoned in self._folder.glob("initdb-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A new name each time, since the initdb of a killed command may still be writing.
        with tempfile.TemporaryDirectory(prefix="initdb-", dir=self._folder, ignore_cleanup_errors=True) as scratch:
            fresh = Path(scratch, "data")
            # Trust is safe because only this user can reach the socket. The tokenizer names its own collation.
            options = ["--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
            self.run("initdb", f"--username={postmaster.SUPERUSER}", *options, fresh, user=account.listed_id())
            with (fresh / "postgresql.conf").open("a") as configuration:
                configuration.write(f"include = '{TUNING_FILE}'\n")
                configuration.flush()
                os.fsync(configuration)
            fresh.rename(self.data)
        with postmaster.opened(self._folder) as folder:
            os.fsync(folder)

    def _make_socket_folder(self) -> None:
        with suppress(FileNotFoundError):
            # /tmp is sticky, so a folder that is ours stays ours. Root owns it until it is handed over.
            found = self.socket.lstat()
            if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (os.geteuid(), account.server_id()):
                raise ServerError(
                    f"{self.socket}, the place for the server's socket, is not a folder of yours: "
                    "have it removed, or move your data to another NBSQL_HOME."
                )
            shutil.rmtree(self.socket)
        self.socket.mkdir(mode=0o700)
        account.hand_over(self.socket)

    def _launch(self, log: IO[bytes]) -> None:
        settings = {
            **self.settings,
            "cluster_name": self._name,
            "listen_addresses": "",
            "port": postmaster.PORT,
            "unix_socket_directories": self.socket,
        }
        postgres = [str(self.bin / "postgres"), *(f"--{name}={value}" for name, value in settings.items())]
        with postmaster.claim(self.data) as data:
            # No server holds the folder, but PostgreSQL would believe a pid that is reused or a zombie's.
            for stale in ("postmaster.pid", TUNING_FILE):
                (self.data / stale).unlink(missing_ok=True)
            (self.data / TUNING_FILE).write_text(tuning.configuration())
            (self.data / TUNING_FILE).chmod(0o644)
            account.hand_over(self.data)
            # The shell exits at once, so that the server is no child of a long-lived caller.
            in_background = ["/bin/sh", "-c", '"$@" &', "sh"]
            account.run([*in_background, *postgres, "-D", account.path_to(self.data, data)], inherit=[data], log=log)

    def _trim_log(self) -> None:
        with suppress(FileNotFoundError):
            if self.log.stat().st_size > LOG_LIMIT_BYTES:
                self.log.write_bytes(self.log.read_bytes()[-LOG_LIMIT_BYTES // 10 :])


def _cause(output: str) -> str:
    """The line of a program's output that says why it failed."""
    for marker in ("FATAL:", "PANIC:", "error:"):
        if marker in output:
            return output.partition(marker)[2].partition("\n")[0].strip()
    return output.strip().rpartition("\n")[2] or "it gave no reason"
