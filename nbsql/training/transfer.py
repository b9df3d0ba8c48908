"""One whole model as a file: gzipped JSON Lines of a header, the documents, and a trailer that counts them."""

import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nbsql.batching import batches_of
from nbsql.errors import DatabaseError, NbsqlError, SourceError
from nbsql.models import Model, Settings
from nbsql.progress import Progress

FORMAT = "nbsql model"
VERSION = 1
DOCUMENT_FIELDS = ("key", "label", "text", "source", "listings")
BYTES_PER_BATCH = 4_000_000
LONGEST_LINE = 128 * 2**20
# The classes of SQLSTATE for malformed values and broken constraints.
BAD_DATA = ("22", "23")


def export(model: Model, path: str | os.PathLike[str], progress: Progress) -> int:
    """The file appears only when it is whole, and only its owner can read it."""
    state = model.state()
    if not state.exists:
        raise model.untrained()
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise SourceError(f"cannot write {path}: it is not an ordinary file")
    if target.exists() and target.stat().st_size:
        try:
            exported_name(target)
        except SourceError:
            raise SourceError(f"cannot write {path}: it exists and is no earlier export; give another path") from None
    try:
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".nbsql-", delete_on_close=False) as draft:
            count = 0
            with gzip.open(draft, "wt", compresslevel=1, encoding="utf-8", newline="\n") as file:
                for count, line in enumerate(_lines(model)):
                    file.write(json.dumps(line, ensure_ascii=False) + "\n")
                    progress("Exporting", count, count / (state.documents + 1))
            draft.flush()
            os.fsync(draft)
            Path(draft.name).replace(target)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror}") from None
    return count - 1


def _lines(model: Model) -> Iterator[dict[str, Any]]:
    with model.database.writing("one_snapshot") as session:
        [(attached, all_readable)] = session.rows("attached_sources", model=model.name)
        if not all_readable:
            raise NbsqlError("This role cannot read the model's attached tables: export it as the schema's owner.")
        settings = session.value("status", model=model.name)["settings"]
        fit = session.value("tuning_state", model=model.name)["fit"]
        yield {
            "format": FORMAT,
            "version": VERSION,
            "model": model.name,
            "settings": settings,
            "fit": fit if fit["documents"] else None,
            "attached_sources": attached,
        }
        count = 0
        for row in session.stream("export_documents", model=model.name):
            count += 1
            yield dict(zip(DOCUMENT_FIELDS, row, strict=True))
        yield {"documents": count}


def exported_name(path: str | os.PathLike[str]) -> str:
    return str(_header(path, _read_lines(path))["model"])


def restore(model: Model, path: str | os.PathLike[str], *, replace: bool, progress: Progress) -> int:
    """All or nothing, in one transaction."""
    lines = _read_lines(path)
    header = _header(path, lines)
    model.database.install()
    with _blaming_bad_data_on(path), model.database.writing() as session:
        if session.value("model_exists", model=model.name):
            if not replace:
                raise NbsqlError(f'Model "{model.name}" already exists: restore under another name, or replace it.')
            if tables := [table for table, *_ in session.rows("attachment_status", model=model.name)]:
                raise NbsqlError(
                    f'Model "{model.name}" learns from {", ".join(tables)}, and replacing it would stop that: '
                    "detach first and attach again afterwards, or restore under another name."
                )
            session.run("drop_model", model=model.name)
        session.run("create_model", model=model.name, **asdict(header["settings"]))
        count = 0
        documents = _documents(path, lines)
        for batch in batches_of(documents, len, most=BYTES_PER_BATCH):
            count += session.run("restore_documents", model=model.name, documents=f"[{','.join(batch)}]")
            progress("Restoring", count, None)
        if header["fit"]:
            session.run("save_fit", model=model.name, fit=json.dumps(header["fit"]))
        if header["attached_sources"]:
            session.run("restore_attached_sources", model=model.name, sources=header["attached_sources"])
        session.run("wait_to_fold", model=model.name)
    return count


@contextmanager
def _blaming_bad_data_on(path: str | os.PathLike[str]) -> Iterator[None]:
    """The server parses the documents, so it meets damage before gzip reaches its checksum."""
    try:
        yield
    except DatabaseError as error:
        if (error.sqlstate or "").startswith(BAD_DATA):
            raise _not_an_export(path) from error
        raise


def _read_lines(path: str | os.PathLike[str]) -> Iterator[str]:
    try:
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
            yield from iter(lambda: file.readline(LONGEST_LINE), "")
    except gzip.BadGzipFile, EOFError, zlib.error, UnicodeError:
        raise _not_an_export(path) from None
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None


def _header(path: str | os.PathLike[str], lines: Iterator[str]) -> dict[str, Any]:
    try:
        header = json.loads(next(lines, ""))
        if header["format"] != FORMAT:
            raise _not_an_export(path)
        if header["version"] > VERSION:
            raise SourceError(f"{path}: a newer nbsql wrote this export (version {header['version']}); upgrade nbsql")
        return {name: header[name] for name in ("model", "fit", "attached_sources")} | {
            "settings": Settings(**header["settings"])
        }
    except ValueError, KeyError, TypeError:
        raise _not_an_export(path) from None


def _documents(path: str | os.PathLike[str], lines: Iterator[str]) -> Iterator[str]:
    """All lines but the trailer, which has to count them."""
    count, last = 0, next(lines, "")
    for line in lines:
        yield last
        count, last = count + 1, line
    if last.replace(" ", "").strip() != f'{{"documents":{count}}}':
        raise _not_an_export(path)


def _not_an_export(path: str | os.PathLike[str]) -> SourceError:
    return SourceError(f"{path}: not a whole file from `nbsql export`; export it again, or use `nbsql import` for data")
