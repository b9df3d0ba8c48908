"""Stored documents, scored by SQL as if they had not been learned."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from nbsql.batching import batches_of
from nbsql.database.session import Session
from nbsql.models import Model

PAGE_SIZE = 100_000
MOST_PER_BATCH = 200_000
LEAST_PER_BATCH = 10_000
SIZE_PER_DOCUMENT = 400


class Copies(NamedTuple):
    """The documents that have one text, which are left out together."""

    fingerprint: int
    keys: list[str]
    size: int


class Verdict(NamedTuple):
    key: str
    label: str
    predicted: str | None
    probability: float
    surprise: float
    """-ln of the probability of the stored label."""


def all_copies(model: Model, page_size: int = PAGE_SIZE) -> Iterator[Copies]:
    """In an order that is as good as random, so that the first ones are a sample."""
    after = None
    while True:
        with model.database.reading() as session:
            page = session.rows("copies", model=model.name, after=after, size=page_size)
        yield from (Copies(fingerprint, keys, size + SIZE_PER_DOCUMENT) for fingerprint, keys, size in page)
        if len(page) < page_size:
            return
        after = page[-1][0]


def over_batches[R](model: Model, copies: Iterable[Copies], work: Callable[[Session, str], R]) -> Iterator[R]:
    """Calls `work` with sets of keys, in the form that the SQL functions take."""
    shares = [1] * model.database.workers
    batches = batches_of(copies, lambda c: c.size, most=MOST_PER_BATCH, least=LEAST_PER_BATCH, shares=shares)
    return model.database.map(work, (json.dumps([[c.fingerprint, c.keys] for c in batch]) for batch in batches))


def verdicts(model: Model, copies: Iterable[Copies], alpha: float | None = None) -> Iterator[Verdict]:
    def score(session: Session, key_sets: str) -> list[Verdict]:
        return [
            Verdict(*row) for row in session.rows("leave_one_out", model=model.name, key_sets=key_sets, alpha=alpha)
        ]

    for batch in over_batches(model, copies, score):
        yield from batch
