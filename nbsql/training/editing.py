"""Removing and relabelling stored documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

from nbsql.database.session import Session
from nbsql.errors import NbsqlError
from nbsql.models import Model
from nbsql.sources import clean_text
from nbsql.training.identity import SPACES
from nbsql.training.learning import case_variants
from nbsql.tuning_result import Tuning

KEYS_PER_STATEMENT = 20_000


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The documents that match everything given."""

    texts: Sequence[str] = ()
    keys: Sequence[str] = ()
    label: str | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.texts, str) or isinstance(self.keys, str):
            raise TypeError("texts and keys take a list of strings")


@dataclass
class Removed:
    removed: int
    kept: int
    """Taken off the source's list, but still on another source's."""
    tuning: Tuning | None = None


def remove(model: Model, selection: Selection) -> Removed:
    if not model.state().classes:
        return Removed(0, 0)
    source = _stored_source(model, selection.source)
    matched = removed = 0
    with model.database.writing() as session:
        for keys in _selected(session, model, selection, source):
            if source is not None:
                removed += session.value("unlist_documents", model=model.name, source=source, keys=keys)
                matched += len(keys)
            else:
                removed += session.run("delete_documents", model=model.name, keys=keys)
    return Removed(removed, kept=max(matched - removed, 0))


def relabel(model: Model, selection: Selection, to: str, *, allow_case_variants: bool) -> int:
    classes = model.state().classes
    if not classes:
        return 0
    is_whole_class = selection == Selection(label=selection.label)
    if to not in classes and not allow_case_variants:
        for other in classes:
            if other.casefold() == to.casefold() and not (is_whole_class and other == selection.label):
                raise NbsqlError(case_variants(to, other))
    source = _stored_source(model, selection.source)
    matched = 0
    with model.database.writing() as session:
        for keys in _selected(session, model, selection, source):
            session.run("relabel_documents", model=model.name, keys=keys, to=to)
            matched += len(keys)
        if is_whole_class:
            session.run("rename_offset", model=model.name, label=selection.label, to=to)
    return matched


def sources(model: Model) -> list[str]:
    if not model.state().classes:
        return []
    with model.database.reading() as session:
        return [source for (source,) in session.rows("sources", model=model.name)]


def _stored_source(model: Model, source: str | None) -> str | None:
    """A source as typed, or the absolute path that it was imported under."""
    return source if not source or source in sources(model) else str(Path(source).resolve())


def _selected(session: Session, model: Model, selection: Selection, source: str | None) -> Iterator[list[str]]:
    if not (selection.texts or selection.keys or selection.label is not None or source is not None):
        raise NbsqlError("Say which documents: by text, key, label or source.")
    rows = session.stream(
        "select_documents",
        model=model.name,
        keys=list(selection.keys) or None,
        texts=[clean_text(text).strip(SPACES) for text in selection.texts] or None,
        spaces=SPACES,
        label=selection.label,
        source=source,
    )
    for batch in batched(rows, KEYS_PER_STATEMENT, strict=False):
        for key, table in batch:
            if table:
                raise NbsqlError(
                    f"Document {key!r} comes from the attached table {table}: change it there, or detach the table."
                )
        yield [key for key, _ in batch]
