"""List zip and tar archives as trees of files. Members are read in memory, never unpacked to disk."""

import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial

from nbsql.sources.faults import Malformed
from nbsql.sources.streams import Stream, check_expansion
from nbsql.sources.trees.folder import Walk
from nbsql.sources.trees.layout import is_clutter
from nbsql.sources.trees.members import Opener

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


def zip_walk(stream: Stream) -> Walk:
    archive = stream.resources.enter_context(zipfile.ZipFile(stream.random_access()))
    members = archive.infolist()
    check_expansion(stream.name, stream.size or 0, sum(member.file_size for member in members))
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise Malformed("the archive has a password; unpack it first")

    def open_member(path: str, member: zipfile.ZipInfo, resources: ExitStack) -> Stream:
        return Stream(path, resources.enter_context(archive.open(member)), resources)

    files = [(path, member) for member in members if (path := _tidy(_zip_name(member)))]
    files.sort(key=lambda file: file[0].split("/"))
    return lambda: ((path, partial(open_member, path, member)) for path, member in files)


def _zip_name(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & _UTF8_NAME:
        # macOS writes names in UTF-8 without saying so.
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def tar_walk(stream: Stream) -> Walk:
    return partial(_walk_tar, stream)


def _walk_tar(stream: Stream) -> Iterator[tuple[str, Opener]]:
    """In the archive's own order: going back in a compressed stream means starting again."""

    def open_member(path: str, member: tarfile.TarInfo, resources: ExitStack) -> Stream:
        if not member.isfile() or not (file := archive.extractfile(member)):
            raise Malformed("a link or a device, not a file; pack the archive with `tar -h --hard-dereference`")
        return Stream(path, file, resources)

    stream.rewind()
    expanded = 0
    with tarfile.open(fileobj=stream, mode="r|", bufsize=tarfile.BLOCKSIZE, encoding="utf-8") as archive:
        archive.stream = True  # Do not remember the members.
        while member := archive.next():
            expanded += member.size
            check_expansion(stream.name, stream.size or 0, expanded)
            if not member.isdir() and (path := _tidy(member.name)):
                yield path, partial(open_member, path, member)
    # tarfile takes a damaged header for the end. The true end is followed by zeros, and nothing else.
    if {not chunk.strip(b"\0") for chunk in stream.chunks()} != {True}:
        raise Malformed("the archive is damaged or cut short; download it again")


def _tidy(name: str) -> str | None:
    """None for folders and clutter."""
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    return None if name.endswith("/") or any(map(is_clutter, parts)) else "/".join(parts)
