"""Learns a stream of records: checks them, gives them keys, and stores them over several connections."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from nbsql import limits
from nbsql.batching import batches_of, rounds_of
from nbsql.database.session import Session
from nbsql.errors import SourceError
from nbsql.models import Model, Settings, State
from nbsql.sources import Record
from nbsql.training.ledger import Ledger
from nbsql.training.storing import Document, Origin, Outcome, store
from nbsql.tuning_result import Tuning

# The fewer the batches, the fewer times a common term's row is rewritten. Sizes are in bytes of our own memory.
MOST_PER_BATCH = 14_000_000
LEAST_PER_BATCH = 50_000
# Folding is one at a time, so a third writer would only queue. The first folds while the second is still counting.
LIVE_SHARES = (0.4, 0.6)
# A larger batch waits its turn to fold, so that it never leaves a backlog for readers to add up.
LARGE_BATCH = 50
PROBLEMS_KEPT = 1000


@dataclass
class Learned:
    """What an `add` or an import did. The four counts of documents are of what is committed."""

    read: int = 0
    added: int = 0
    unchanged: int = 0
    corrected: int = 0
    """Known already, under another label."""
    updated: int = 0
    """Known by its key, with another text."""
    skipped: dict[str, int] = field(default_factory=dict)
    """By reason."""
    problems: list[str] = field(default_factory=list)
    """The first malformed records that were skipped, each with its place."""
    labels: dict[str, int] = field(default_factory=dict)
    new_model: bool = False
    new_labels: list[str] = field(default_factory=list)
    tuning: Tuning | None = None

    @property
    def changed(self) -> int:
        return self.added + self.corrected + self.updated


def case_variants(label: str, other: str) -> str:
    return (
        f"the labels {label!r} and {other!r} differ only in letter case; "
        "spell them alike, or pass --allow-case-variants to keep both"
    )


@dataclass
class Learner:
    model: Model
    state: State
    origin: Origin
    report: Learned
    ledger: Ledger
    allow_case_variants: bool
    skip_bad: bool = False
    dry_run: bool = False

    def learn(self, records: Iterable[Record], on_batch: Callable[[], None] = lambda: None) -> None:
        documents = self._documents(records)
        if self.dry_run and not self.state.exists:
            self.report.added = sum(1 for _ in documents)
        elif self.state.classes or self.dry_run or self.model.database.workers == 1:
            self._learn_live(documents, on_batch)
        else:
            self._learn_first(documents, on_batch)
        self.report.new_model = not self.state.exists and self.report.added > 0

    def _learn_live(self, documents: Iterator[Document], on_batch: Callable[[], None]) -> None:
        """Each batch folds as it commits, so that scoring stays quick."""
        database = self.model.database
        shares = LIVE_SHARES[: database.workers]
        batches = batches_of(documents, Document.size, most=MOST_PER_BATCH, least=LEAST_PER_BATCH, shares=shares)
        for _ in database.map(
            self._store, self._once_model_exists(batches), on_commit=self._count, workers=len(shares)
        ):
            on_batch()

    def _learn_first(self, documents: Iterator[Document], on_batch: Callable[[], None]) -> None:
        """Nobody scores with an empty model, so its counts can wait to be folded on every connection at once."""
        database, name = self.model.database, self.model.name
        shards = database.workers

        def store_in_shards(session: Session, batch: list[Document]) -> Counter[Outcome]:
            session.run("commit_in_shards", shards=shards)
            return store(session, name, self.origin, batch, dry_run=False)

        def fold(session: Session, shard: int) -> int:
            return session.run("fold_shard", model=name, shard=shard)

        most = MOST_PER_BATCH * len(LIVE_SHARES) // shards
        rounds = rounds_of(documents, Document.size, most=most, least=LEAST_PER_BATCH, shares=[1] * shards)
        for batches in self._once_model_exists(rounds):
            list(database.map(store_in_shards, batches, on_commit=self._count))
            with database.writing() as session:
                session.run("fold_now", model=name, leave_shards=True)
            list(database.map(fold, range(1, shards + 1), on_commit=lambda _: None))
            on_batch()

    def _once_model_exists[T](self, work: Iterator[T]) -> Iterator[T]:
        """Not before the first of it is known to be sound, and not by the batches, which would wait for each other."""
        for number, item in enumerate(work):
            if number == 0 and not self.state.exists:
                self.model.create(Settings(), exist_ok=True)
            yield item

    def _store(self, session: Session, batch: list[Document]) -> Counter[Outcome]:
        outcomes = store(session, self.model.name, self.origin, batch, dry_run=self.dry_run)
        is_large = len(batch) > LARGE_BATCH and outcomes.total() > outcomes["unchanged"]
        if is_large and not (self.dry_run or self.model.database.is_joined):
            session.run("wait_to_fold", model=self.model.name)
        return outcomes

    def _count(self, outcomes: Counter[Outcome]) -> None:
        for outcome, count in outcomes.items():
            setattr(self.report, outcome, getattr(self.report, outcome) + count)

    def _documents(self, records: Iterable[Record]) -> Iterator[Document]:
        report = self.report
        spellings = {label.casefold(): label for label in self.state.classes}
        for record in records:
            report.read += 1
            label = record.label or ""
            if record.problem:
                self._skip_malformed(record, record.problem)
            elif self.origin.is_collection and (reason := record.reason_to_skip()):
                self._skip(reason)
            elif key := self._key(record, label):
                if label not in report.labels and label not in self.state.classes:
                    self._admit(record, label, spellings)
                report.labels[label] = report.labels.get(label, 0) + 1
                yield Document(key, label, record.text, record.place, record.key is not None)

    def _key(self, record: Record, label: str) -> str | None:
        if record.key is None:
            return self.ledger.key_for(record.text)
        match self.ledger.claim(record.key, label, record.text):
            case True:
                return record.key
            case False:
                self._skip("a repeat of the row with its key")
            case None:
                self._skip_malformed(record, f"an earlier row has the key {record.key!r}; --key-column must be unique")
        return None

    def _admit(self, record: Record, label: str, spellings: dict[str, str]) -> None:
        other = spellings.setdefault(label.casefold(), label)
        if other != label and not self.allow_case_variants:
            raise SourceError(f"{record.place}: {case_variants(label, other)}")
        self.report.new_labels.append(label)
        if len(self.state.classes) + len(self.report.new_labels) > limits.CLASSES:
            raise SourceError(
                f"{record.place}: more than {limits.CLASSES:,} different labels, the limit; check --label-column"
            )

    def _skip(self, reason: str) -> None:
        self.report.skipped[reason] = self.report.skipped.get(reason, 0) + 1

    def _skip_malformed(self, record: Record, problem: str) -> None:
        if not self.skip_bad:
            raise SourceError(f"{record.place}: {problem}")
        self._skip("malformed")
        if len(self.report.problems) < PROBLEMS_KEPT:
            self.report.problems.append(f"{record.place}: {problem}")
