"""Learns a stream of records: checks them, gives them keys, and reports what became of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from nbsql import limits
from nbsql.errors import SourceError
from nbsql.models import Model, State
from nbsql.sources import Record
from nbsql.training.ledger import Ledger
from nbsql.training.loading import Loader
from nbsql.training.storing import Document, Origin, Outcome
from nbsql.tuning_result import Tuning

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
        loader = Loader(self.model, self.state, self.origin, self._count, self.dry_run)
        for _ in loader.load(self._documents(records)):
            on_batch()
        if self.report.new_labels and self.report.unchanged and not self.dry_run:
            # A text that was there already may have kept another label.
            classes = self.model.state().classes
            self.report.new_labels = [label for label in self.report.new_labels if label in classes]
        self.report.new_model = not self.state.exists and self.report.added > 0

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
