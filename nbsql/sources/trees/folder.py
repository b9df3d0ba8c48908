"""A folder for each label, on disk or in an archive."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from nbsql.sources.records import Reading, Record, Request
from nbsql.sources.streams import open_stream
from nbsql.sources.trees.layout import Layout, is_clutter
from nbsql.sources.trees.members import Opener, member_records

type Walk = Callable[[], Iterator[tuple[str, Opener]]]
"""Lists a tree from the start: each file's path within it, and a way to open that file before the next is listed."""


def read_folder(request: Request) -> Reading:
    root = request.name.rstrip("/") + "/"
    walk = partial(_walk, root, "", frozenset())
    return read_tree(walk, Layout((path for path, _ in walk()), request), request, "folder", root)


def read_tree(walk: Walk, layout: Layout, request: Request, format: str, root: str = "") -> Reading:
    layout.check(is_archive=format != "folder")
    request.check_key_column("path")
    files_read = 0

    def records() -> Iterator[Record]:
        nonlocal files_read
        for path, opener in walk():
            if (label := layout.label_of(path)) is not None:
                files_read += 1
                place = root + path if root else f"{request.name}, {path}"
                yield from member_records(opener, place, path, [root + path], label, request)

    title = "Folder" if format == "folder" else f"{format.capitalize()} archive"
    roles = "a document from each file" + ", labels from the folder names" * request.labelled
    return Reading(format, title, ["path"], records(), "", roles, lambda: min(1.0, files_read / layout.files))


def _walk(root: str, prefix: str, ancestors: frozenset[Path]) -> Iterator[tuple[str, Opener]]:
    # Links are followed, except in a circle.
    if (real := Path(root + prefix).resolve()) in ancestors:
        return
    with os.scandir(root + prefix) as entries:
        # A broken link is kept, to be reported; opening a pipe or a device could wait for ever.
        names = sorted(
            (entry.name, entry.is_dir())
            for entry in entries
            if not is_clutter(entry.name) and (entry.is_file() or entry.is_dir() or not Path(entry).exists())
        )
    for name, is_folder in names:
        if is_folder:
            yield from _walk(root, f"{prefix}{name}/", ancestors | {real})
        else:
            yield prefix + name, partial(open_stream, root + prefix + name)
