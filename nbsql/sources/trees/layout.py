"""Which level of a tree of files holds the labels."""

from collections import Counter
from collections.abc import Iterable

from nbsql.sources.faults import excerpt
from nbsql.sources.formats import SUFFIXES
from nbsql.sources.records import Request
from nbsql.sources.streams import split_name

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "__pycache__", "@eadir", "$recycle.bin"}
_ABOUT = {"readme", "license", "licence", "copying"}
_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
_MAILDIR = {"cur", "new", "tmp"}
_OVERRIDE = "or pass --format folder if the top folders are the labels"
_MOST_REMEMBERED = 1000


def is_clutter(name: str) -> bool:
    """What operating systems and editors leave in folders."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


class Layout:
    """Built from every file's path, with / between its parts. It keeps the folders, not the files."""

    def __init__(self, paths: Iterable[str], request: Request) -> None:
        self._request = request
        self._tables: list[str] = []
        self._mailboxes = 0
        folders: Counter[tuple[str, ...]] = Counter()
        for path in paths:
            stem, suffix = split_name(path)
            if stem.lower() not in _ABOUT:
                folders[tuple(path.split("/")[:-1])] += 1
                format = SUFFIXES.get(suffix, "eml")
                self._mailboxes += format == "mbox"
                if format not in ("eml", "mbox") and len(self._tables) < _MOST_REMEMBERED:
                    self._tables.append(path)
        self.files = folders.total()
        if not folders:
            raise request.refusal("there are no documents in it")
        self.only_table = self._tables[0] if len(self._tables) == self.files == 1 else None

        # Pass through folders that only wrap the others, as an archive's top folder does.
        self._depth = 0
        while len(tops := {folder[self._depth : self._depth + 1] for folder in folders}) == 1 and tops != {()}:
            has_subfolders = any(set(folder[self._depth + 1 :]) - _MAILDIR for folder in folders)
            if not has_subfolders and not 1 < self._mailboxes == self.files:
                break
            self._depth += 1
        self._folders = {folder[self._depth :] for folder in folders}

    def label_of(self, path: str) -> str | None:
        """Empty for a document with no label, and None for a file that only describes the others."""
        folders = path.split("/")[:-1]
        if len(folders) > self._depth:
            return folders[self._depth]
        stem, suffix = split_name(path)
        if stem.lower() in _ABOUT:
            return None
        return stem if SUFFIXES.get(suffix) == "mbox" else ""

    def check(self, *, is_archive: bool) -> None:
        """Refuse a tree whose top folders are not, or may not be, its labels."""
        request = self._request
        if request.options.format == "folder":
            return
        use = "unpack it and use" if is_archive else "use"
        loose = [path for path in self._tables if path.count("/") <= self._depth]
        if listings := [path for path in loose if split_name(path)[1] == ".labels"]:
            raise request.refusal(f"its labels are in .labels files, not in folder names; {use} {_one_of(listings)}")
        if self._tables and len(self._tables) >= min(self.files / 2, _MOST_REMEMBERED):
            raise request.refusal(f"it holds tables, not a file for each document; {use} {_one_of(self._tables)}")
        if not request.labelled:
            return

        tops = {folder[0] for folder in self._folders if folder}
        if not tops and not self._mailboxes:
            raise request.refusal(
                "it has no folder for each label; make some, or use `nbsql add --label LABEL FOLDER/*`"
            )
        below = Counter(name for _, name in {folder[:2] for folder in self._folders if len(folder) > 1})
        shared = [name for name, count in below.items() if count > 1 and name not in _MAILDIR and not name[0].isdigit()]
        names = {top.lower() for top in tops}
        are_splits = {"train", "training"} & names and len(names & _SPLITS) >= min(len(names), 2)
        if shared or are_splits:
            raise request.refusal(
                f"its top folders look like parts of a data set, not labels; {use} {_one_of(tops)}, {_OVERRIDE}"
            )


def _one_of(names: Iterable[str]) -> str:
    shown = [repr(excerpt(name, 80)) for name in sorted(names)]
    return "one of " * (len(shown) > 1) + ", ".join(shown[:10]) + ", …" * (len(shown) > 10)
