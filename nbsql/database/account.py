"""Run PostgreSQL's programs in a clean environment and, since they refuse to run as root, as someone else.

Root's servers run under an id that no account has, so no other process shares it and the system needs no new user.
Such a server may not pass through a private folder like /root. It inherits its data folder already open instead, and
reaches it as /proc/self/fd/N. That needs no namespace and no capability beyond those of an ordinary container.
"""

import itertools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO
lazy import grp
lazy import pwd

lazy import platformdirs

# Above the ids that distributions give to people, below systemd's dynamic ones, and within a rootless container's.
FIRST_SERVER_ID = 61000
ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}


def is_root() -> bool:
    return os.geteuid() == 0


def data_folder() -> Path:
    """nbsql's place in the user's data folder."""
    return platformdirs.user_data_path("nbsql")


def server_id() -> int:
    """The user id that the server runs under. For root it is the group id too."""
    return next(filter(_is_unassigned, itertools.count(FIRST_SERVER_ID))) if is_root() else os.geteuid()


def _is_unassigned(number: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        try:
            look_up(number)
        except KeyError:
            continue
        return False
    return True


def listed_id() -> int:
    """A user id that has a name, which initdb insists on.

    The program keeps the server's group, so other processes of `nobody` can neither trace it nor use its open files.
    """
    return pwd.getpwnam("nobody").pw_uid if is_root() else os.geteuid()


def hand_over(folder: Path, user: int | None = None) -> None:
    """Give a folder and all that it holds to `user`, by default the server's."""
    if not is_root():
        return
    group = server_id()
    user = group if user is None else user
    if folder.stat().st_uid == user:
        return
    # The folder itself comes last, so that an interrupted hand-over is done again.
    for _, folders, files, parent in os.fwalk(folder):
        for name in folders + files:
            os.chown(name, user, group, dir_fd=parent, follow_symlinks=False)
    os.chown(folder, user, group)


def path_to(folder: Path, descriptor: int) -> str:
    """The path at which a program that inherits the open folder `descriptor` finds it."""
    inherited = Path(f"/proc/self/fd/{descriptor}")
    return str(inherited if is_root() and inherited.exists() else folder)


def run(
    command: Sequence[str | Path], *, inherit: Sequence[int] = (), user: int | None = None, log: IO[bytes] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a program as `user`, by default the server's, out of reach of the terminal and its Ctrl-C."""
    group = server_id() if is_root() else None
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=log or subprocess.PIPE,
        stderr=log or subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        cwd="/",
        env=ENVIRONMENT,
        umask=0o077,
        pass_fds=inherit,
        start_new_session=True,
        user=group if user is None else user,
        group=group,
        extra_groups=[] if is_root() else None,
    )
