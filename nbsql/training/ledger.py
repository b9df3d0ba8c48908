"""The keys that one source has given so far. They go to a temporary file, so that memory stays flat."""

from functools import cached_property
lazy import sqlite3

from nbsql.training.identity import digest, text_key

_COUNT = "INSERT INTO seen VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times, content"


class Ledger:
    @cached_property
    def _file(self) -> sqlite3.Connection:
        file = sqlite3.connect("", check_same_thread=False)
        file.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -20000;"
            "CREATE TABLE seen (name PRIMARY KEY, times, content) WITHOUT ROWID"
        )
        return file

    def close(self) -> None:
        self._file.close()

    def key_for(self, text: str) -> str:
        """The next key for this text: repeats are numbered."""
        name = digest(text)
        times, _ = self._file.execute(_COUNT, (name, None)).fetchone()
        return text_key(name, times)

    def claim(self, key: str, label: str, text: str) -> bool | None:
        """True for a new key, False for an exact repeat of its row, and None if it was another row's."""
        content = digest(f"{label}\n{text}")
        times, first_content = self._file.execute(_COUNT, (key, content)).fetchone()
        return times == 1 if content == first_content else None

    def has(self, key: str) -> bool:
        if self._times(key):
            return True
        name, _, repeat = key.partition("-")
        try:
            return self._times(bytes.fromhex(name)) >= int(repeat) > 0
        except ValueError:
            return False

    def _times(self, name: str | bytes) -> int:
        row = self._file.execute("SELECT times FROM seen WHERE name = ?", (name,)).fetchone()
        return int(row[0]) if row else 0
