"""Fetch conda-forge's build of PostgreSQL, once for all of a user's servers."""

import logging
import os
import shutil
import stat
import sys
from collections.abc import Coroutine
from contextlib import closing
from pathlib import Path
from typing import Any
lazy import asyncio
lazy from concurrent.futures import ThreadPoolExecutor

lazy import filelock
lazy import rattler

from nbsql.database import account
from nbsql.errors import ServerError

# Root's server is unprivileged, and could not run programs kept under /root.
ROOT_FOLDER = Path("/var/lib/nbsql")


def programs(major: int, spare_folder: Path | None = None) -> Path:
    """The folder of programs of the fetched PostgreSQL `major`, fetching it if need be."""
    build = _builds_folder(spare_folder) / f"postgresql-{major}"
    if not build.exists():
        try:
            _fetch(major, build)
        except Exception as error:  # rattler's errors share no other base
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise ServerError(
                f"PostgreSQL {major} is not installed and could not be fetched from conda-forge ({cause}): "
                f"install it with `{_install_command(major)}`, or name a database with --db."
            ) from error
    return build / "bin"


def _builds_folder(spare_folder: Path | None) -> Path:
    if account.is_root():
        return ROOT_FOLDER
    folder = account.data_folder()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return folder if spare_folder is None or os.access(nearest, os.W_OK) else spare_folder


def _fetch(major: int, build: Path) -> None:
    if not build.parent.exists():
        build.parent.mkdir(parents=True, exist_ok=True)
        build.parent.chmod(0o755 if account.is_root() else 0o700)
    with filelock.FileLock(build.with_suffix(".lock"), mode=0o600):
        if build.exists():
            return
        logging.getLogger("nbsql").info(
            "PostgreSQL %d is not installed: fetching it from conda-forge into %s (about 40 MB, once).", major, build
        )
        # The build appears by a rename, so one that exists is whole. A killed fetch leaves only this folder.
        scratch = build.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(mode=0o700)
        try:
            _run(_install(major, scratch / "build", scratch / "cache", build))
            _make_readable(scratch / "build")
            os.sync()
            (scratch / "build").rename(build)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _run(job: Coroutine[Any, Any, None]) -> None:
    """On a thread, since the caller's may have a running loop already, as a notebook's has."""
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(job)
        try:
            thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)  # after Ctrl-C


async def _install(major: int, folder: Path, cache: Path, final_folder: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [f"postgresql {major}.*"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, folder, cache_dir=cache / "packages", alternative_target_prefix=final_folder, show_progress=False
    )


def _make_readable(build: Path) -> None:
    """Whatever the umask was, let the server's user read the build, and nobody else change it."""
    for path in (build, *build.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)


def _install_command(major: int) -> str:
    if sys.platform == "darwin":
        return f"brew install postgresql@{major}"
    commands = {
        "dnf": "dnf install postgresql-server",
        "apk": f"apk add postgresql{major}",
        "pacman": "pacman -S postgresql",
        "zypper": f"zypper install postgresql{major}-server",
    }
    return next((command for tool, command in commands.items() if shutil.which(tool)), "apt install postgresql")
