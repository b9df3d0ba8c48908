"""Spreads a stream of documents over several connections, in batches."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nbsql.batching import batches_of, rounds_of
from nbsql.database.session import Session
from nbsql.models import Model, Settings, State
from nbsql.training.storing import Document, Origin, Outcome, store

# The fewer the batches, the fewer times a common term's row is rewritten. Sizes are in bytes of our own memory.
MOST_PER_ROUND = 28_000_000
LEAST_PER_BATCH = 50_000
# Folding is one at a time, so a third writer would only queue. The first folds while the second is still counting.
LIVE_SHARES = (0.4, 0.6)
# A larger batch waits its turn to fold, so that it never leaves a backlog for readers to add up.
LARGE_BATCH = 50


@dataclass(frozen=True)
class Loader:
    model: Model
    state: State
    origin: Origin
    on_commit: Callable[[Counter[Outcome]], None]
    dry_run: bool

    def load(self, documents: Iterator[Document]) -> Iterator[object]:
        """Yields whenever it has got further."""
        if self.dry_run and not self.state.exists:
            self.on_commit(Counter({"added": sum(1 for _ in documents)}))
        elif self.state.classes or self.dry_run or self.model.database.workers == 1:
            yield from self._fold_each_batch(documents)
        else:
            yield from self._fold_in_shards(documents)

    def _fold_each_batch(self, documents: Iterator[Document]) -> Iterator[object]:
        """As it commits, so that scoring stays quick."""
        database, name = self.model.database, self.model.name

        def store_and_fold(session: Session, batch: list[Document]) -> Counter[Outcome]:
            outcomes = store(session, name, self.origin, batch, dry_run=self.dry_run)
            is_large = len(batch) > LARGE_BATCH and outcomes.total() > outcomes["unchanged"]
            if is_large and not (self.dry_run or database.is_joined):
                session.run("wait_to_fold", model=name)
            return outcomes

        shares, most = LIVE_SHARES[: database.workers], MOST_PER_ROUND // len(LIVE_SHARES)
        batches = batches_of(documents, Document.size, most=most, least=LEAST_PER_BATCH, shares=shares)
        return database.map(
            store_and_fold, self._once_model_exists(batches), on_commit=self.on_commit, workers=len(shares)
        )

    def _fold_in_shards(self, documents: Iterator[Document]) -> Iterator[None]:
        """Nobody scores with an empty model, so its counts can wait to be folded on every connection at once."""
        database, name = self.model.database, self.model.name
        shards = database.workers

        def store_in_shards(session: Session, batch: list[Document]) -> Counter[Outcome]:
            session.run("commit_in_shards", shards=shards)
            return store(session, name, self.origin, batch, dry_run=False)

        def fold(session: Session, shard: int) -> int:
            return session.run("fold_shard", model=name, shard=shard)

        most = MOST_PER_ROUND // shards
        rounds = rounds_of(documents, Document.size, most=most, least=LEAST_PER_BATCH, shares=[1] * shards)
        for batches in self._once_model_exists(rounds):
            list(database.map(store_in_shards, batches, on_commit=self.on_commit))
            with database.writing() as session:
                session.run("fold_now", model=name, leave_shards=True)
            list(database.map(fold, range(1, shards + 1), on_commit=lambda _: None))
            yield

    def _once_model_exists[T](self, work: Iterator[T]) -> Iterator[T]:
        """Not before the first of it is known to be sound, and not by the batches, which would wait for each other."""
        for number, item in enumerate(work):
            if number == 0 and not self.state.exists:
                self.model.create(Settings(), exist_ok=True)
            yield item
