"""Find PostgreSQL's server programs: the ones named, else the ones installed, else conda-forge's."""

import os
import re
from pathlib import Path

from nbsql.database import account, conda_forge
from nbsql.errors import ServerError

MAJORS = range(14, 19)
FIRST_MAJOR_WITH_OWN_UNICODE = 17
DEBIAN_FOLDER = Path("/usr/lib/postgresql")


class _UnusableError(Exception):
    """Why a folder's programs will not do."""


def find(major: int | None = None, spare_folder: Path | None = None) -> Path:
    """The folder of programs for PostgreSQL `major`, or for the newest version at hand.

    A fetched build goes to `spare_folder` if the user has no data folder to write to.
    """
    if named := os.environ.get("NBSQL_POSTGRES_BIN"):
        folder = Path(named).expanduser().resolve()
        try:
            _usable_major(folder, major)
        except _UnusableError as reason:
            raise ServerError(f"NBSQL_POSTGRES_BIN names {folder}, which {reason}: correct it or unset it.") from None
        return folder
    return _installed(major) or conda_forge.programs(major or MAJORS[-1], spare_folder)


def _installed(major: int | None) -> Path | None:
    candidates = [Path(entry) for entry in os.get_exec_path()] + sorted(DEBIAN_FOLDER.glob("*/bin"))
    # A link on PATH leads to the folder that has the other programs too. Relative entries would run a stranger's files.
    folders = dict.fromkeys((folder / "initdb").resolve().parent for folder in candidates if folder.is_absolute())
    majors: dict[Path, int] = {}
    for folder in folders:
        try:
            found = _usable_major(folder, major)
        except _UnusableError:
            continue
        # Given the choice, pass over a build on which the tokenizer could not read every script.
        if major or _knows_unicode(folder, found):
            majors[folder] = found
    return max(majors, key=majors.__getitem__, default=None)


def _usable_major(folder: Path, wanted: int | None) -> int:
    postgres = folder / "postgres"
    if not (postgres.is_file() and (folder / "initdb").is_file()):
        raise _UnusableError("does not hold the programs initdb and postgres")
    try:
        answer = account.run([postgres, "--version"]).stdout
    except OSError as error:
        raise _UnusableError(f"holds programs that an unprivileged user cannot run ({error.strerror})") from None
    if not (version := re.search(r"\(PostgreSQL\) (\d+)", answer)):
        raise _UnusableError("holds a postgres that does not run")
    major = int(version[1])
    if wanted not in (None, major):
        raise _UnusableError(f"holds PostgreSQL {major}, while the data needs {wanted}")
    if major not in MAJORS:
        raise _UnusableError(f"holds PostgreSQL {major}, while nbsql needs {MAJORS[0]} to {MAJORS[-1]}")
    return major


def _knows_unicode(folder: Path, major: int) -> bool:
    # pg_config would tell, but it often comes in another package. A build with ICU calls this function.
    return major >= FIRST_MAJOR_WITH_OWN_UNICODE or b"ucol_open" in (folder / "postgres").read_bytes()
