"""Stores a batch of documents, changing only what has to change."""

import json
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nbsql.batching import batches_of
from nbsql.database.session import Row, Session
from nbsql.errors import SourceError
from nbsql.training.identity import SPACES

type Outcome = Literal["added", "unchanged", "corrected", "updated"]

BYTES_PER_STATEMENT = 2_000_000
BYTES_BESIDE_TEXT = 300


class Document(NamedTuple):
    key: str
    label: str
    text: str
    place: str
    has_own_key: bool

    def size(self) -> int:
        return sys.getsizeof(self.text) + BYTES_BESIDE_TEXT


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a batch comes from, which decides what it may overwrite."""

    source: str | None = None
    is_collection: bool = False
    """It may be read again, so its labels give way to corrections that were made since."""
    is_named: bool = False
    """A collection that can be recognised when it is read again; stdin cannot."""
    replace: bool = False
    corrects_repeats: bool = False
    """A correction of a text is meant for all the repeats of it that a source brought."""


def store(session: Session, model: str, origin: Origin, batch: list[Document], *, dry_run: bool) -> Counter[Outcome]:
    # By label, so that each statement's counts add up well, and in one order for all writers, so that two imports of
    # one file cannot deadlock.
    batch.sort(key=lambda document: (document.label, document.key))
    outcomes: Counter[Outcome] = Counter()
    for documents in batches_of(batch, Document.size, most=BYTES_PER_STATEMENT):
        outcomes += _store_some(session, model, origin, documents, dry_run=dry_run)
    return outcomes


def _store_some(
    session: Session, model: str, origin: Origin, batch: list[Document], *, dry_run: bool
) -> Counter[Outcome]:
    rows = session.rows(
        "stored_documents", model=model, keys=[d.key for d in batch], with_text=any(d.has_own_key for d in batch)
    )
    stored = {row[0]: row for row in rows}
    new = [document for document in batch if document.key not in stored]
    outcomes: Counter[Outcome] = Counter({"added": len(new)})
    changes = []
    for document in batch:
        if document.key in stored:
            outcome, change = _compare(origin, document, stored[document.key])
            outcomes[outcome] += 1
            if outcome == "corrected" and origin.corrects_repeats:
                outcomes[outcome] += session.run("correct_repeats", model=model, key=document.key, label=document.label)
            if change:
                changes.append(change)
    if dry_run:
        return outcomes

    if new:
        keys, labels, texts, *_ = map(list, zip(*new, strict=True))
        outcomes["added"] = session.run(
            "insert_documents",
            model=model,
            source=origin.source,
            listed=origin.is_collection,
            keys=keys,
            labels=labels,
            texts=texts,
        )
        outcomes["unchanged"] += len(new) - outcomes["added"]
    if changes:
        columns = map(list, zip(*changes, strict=True))
        names = ("keys", "labels", "texts", "sources", "listings")
        session.run("update_documents", model=model, **dict(zip(names, columns, strict=True)))
    return outcomes


def _compare(origin: Origin, document: Document, stored: Row) -> tuple[Outcome, Row | None]:
    """What a document means for the stored one with its key, and the row for `update_documents` if it needs one."""
    _, label, source, old_listings, text = stored
    listings: dict[str, str] = dict(old_listings or {})
    text_changed = document.has_own_key and text.strip(SPACES) != document.text.strip(SPACES)
    label_changed = label != document.label

    if origin.is_collection and origin.source is not None:
        if origin.source in listings:
            label_changed &= listings[origin.source] != document.label
        elif not text_changed:
            # A copy of a file says nothing new.
            label_changed &= document.label not in listings.values()
        if document.has_own_key and origin.source not in listings and (text_changed or label_changed):
            if not origin.replace:
                raise SourceError(
                    f"{document.place}: the key {document.key!r} belongs to a different document, from "
                    f"{source or 'SQL or `nbsql add`'}; pass --replace to overwrite it, or leave out --key-column"
                )
            listings, source = {}, origin.source
        if origin.is_named or text_changed or label_changed:
            listings[origin.source] = document.label

    outcome: Outcome = "updated" if text_changed else "corrected" if label_changed else "unchanged"
    if outcome == "unchanged" and listings == (old_listings or {}):
        return outcome, None
    return outcome, (
        document.key,
        document.label if label_changed else None,
        document.text if text_changed else None,
        source,
        json.dumps(listings) if listings else None,
    )
