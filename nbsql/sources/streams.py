"""The bytes of a file, a pipe or an archive's member: decompressed, and with the start on view."""

import io
import os
import stat
import sys
from collections.abc import Buffer, Callable, Iterator
from contextlib import ExitStack
lazy import bz2
lazy import gzip
lazy import lzma
lazy import shutil
lazy import tempfile
lazy from compression import zstd
lazy from typing import IO, Any

from nbsql import limits
from nbsql.errors import SourceError
from nbsql.sources.faults import TOO_LARGE, Malformed

CHUNK_BYTES = 2**18
# A record as stored is larger than its text: escapes, wide encodings, other columns, attachments.
RECORD_BYTES = 4 * limits.DOCUMENT_BYTES

# Text compresses about 4 to 1, and a bomb 1,000 to 1.
FREE_EXPANSION_BYTES = 256 * 2**20
EXPANSION_RATIO = 200

_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


def check_expansion(name: str, packed: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION_BYTES, EXPANSION_RATIO * packed):
        raise SourceError(
            f"{name}: expands to more than {FREE_EXPANSION_BYTES // 2**20} MiB and {EXPANSION_RATIO} times its size, "
            "which is the limit; if you trust it, unpack it first"
        )


def split_name(path: str) -> tuple[str, str]:
    """The stem and the lower-case suffix of a file's name, less any suffix of compression."""
    name = path.rpartition("/")[2]
    if name.lower().endswith(_COMPRESSED_SUFFIXES):
        name = name.rpartition(".")[0]
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (name, "")


class Stream(io.RawIOBase):
    """Reads forward only, so that pipes work; `head` is the first chunk, for telling formats apart."""

    def __init__(self, name: str, file: IO[bytes], resources: ExitStack, status: os.stat_result | None = None) -> None:
        self.name = name
        self.stem, self.suffix = split_name(name)
        self.resources = resources
        self.status = status
        self.size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
        self.is_named = self.size is not None and name != "stdin" and not name.startswith("/dev/fd/")
        """The name says where it is and what it is, as a pipe's does not."""
        self._start(file)

    def _start(self, file: IO[bytes]) -> None:
        self._file = file
        self._stored = self._content = _Previewed(file.read)
        if decompress := _decompressor(self._stored.head):
            self._content = _Previewed(self.resources.enter_context(decompress(self._stored)).read)
        self.head = self._content.head

    def readable(self) -> bool:
        return True

    def read(self, size: int = CHUNK_BYTES, /) -> bytes:
        data = self._content.read(size)
        check_expansion(self.name, self._stored.position, self._content.position)
        return data

    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer)
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def chunks(self) -> Iterator[bytes]:
        while chunk := self.read(CHUNK_BYTES):
            yield chunk

    def record_chunks(self) -> Iterator[bytes]:
        """The chunks of a file that is one document."""
        for chunk in self.chunks():
            if self._content.position > RECORD_BYTES:
                raise Malformed(TOO_LARGE)
            yield chunk

    def read_record(self) -> bytes:
        return b"".join(self.record_chunks())

    def fraction_read(self) -> float | None:
        return min(1.0, self._stored.position / self.size) if self.size else None

    def rewind(self) -> None:
        """Start again. Call it once before reading, too, since a pipe has to be saved first."""
        if self.size is None:
            self._save()
        self._file.seek(0)
        self._start(self._file)

    def random_access(self) -> IO[bytes]:
        """The content as a seekable file, for formats that keep their index at the end."""
        if self.size is None or self._content is not self._stored:
            self._save()
        self._file.seek(0)
        return self._file

    def _save(self) -> None:
        copy = self.resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(self, copy, CHUNK_BYTES)
        self._file, self.size = copy, copy.tell()


def open_stream(path: str, resources: ExitStack) -> Stream:
    if path == "-":
        try:
            status = os.fstat(sys.stdin.fileno())
        except io.UnsupportedOperation:  # A program has put its own object in place of stdin.
            status = None
        return Stream("stdin", sys.stdin.buffer, resources, status)
    file = resources.enter_context(open(path, "rb"))  # noqa: PTH123, SIM115 - pathlib is slow to import
    return Stream(path, file, resources, os.fstat(file.fileno()))


class _Previewed(io.RawIOBase):
    """Reads one chunk ahead, then serves it again."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.head = read(CHUNK_BYTES)
        self.position = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        data = self.head[self.position : self.position + size]
        # A short head was the end; asking a terminal again would wait for a second Ctrl-D.
        if len(data) < size and len(self.head) == CHUNK_BYTES:
            data += self._read(size - len(data))
        self.position += len(data)
        return data


def _decompressor(head: bytes) -> Callable[..., Any] | None:
    if head.startswith(b"\x1f\x8b"):
        return gzip.open
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return bz2.open
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.open
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.open
    return None
