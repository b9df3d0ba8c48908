"""The figures of a report, gathered one prediction at a time."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

CALIBRATION_BINS = 15
THRESHOLDS = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MISTAKES_KEPT = 20
NO_LABEL = ""


@dataclass(frozen=True)
class ClassFigures:
    documents: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Coverage:
    min_probability: float
    coverage: float
    """The share of documents that still get a label."""
    accuracy: float | None
    """Among those."""


@dataclass(frozen=True)
class Bin:
    documents: int
    probability: float
    accuracy: float


@dataclass(order=True)
class Mistake:
    probability: float
    place: str
    """In the source, or the key of a stored document."""
    label: str
    predicted: str
    text: str = ""


@dataclass(frozen=True)
class Evaluation:
    model: str
    source: str | None
    """None for leave-one-out."""
    documents: int
    correct: int
    incorrect: int
    accuracy: float
    macro_f1: float
    ece: float
    """Expected calibration error, over 15 equal bins."""
    baseline: float
    """The accuracy of always answering the model's largest class."""
    classes: dict[str, ClassFigures]
    confusion: dict[str, dict[str, int]]
    """True label, then predicted label. Zeros off the diagonal are left out."""
    coverage: list[Coverage]
    reliability: list[Bin]
    mistakes: list[Mistake]
    """The most confident ones."""
    unseen_labels: dict[str, int]
    also_in_training: int | None = None
    """None for leave-one-out, and for a role that cannot read the documents."""
    skipped: dict[str, int] = field(default_factory=dict)

    def remarks(self) -> list[str]:
        """What a reader should know before trusting the figures."""
        remarks = [f"Skipped: {count:,} ({reason})." for reason, count in self.skipped.items()]
        if self.source is None:
            remarks.append(
                "Each document was scored without itself or its copies; near-copies, such as replies, flatter it."
            )
        elif self.also_in_training is not None:
            remarks.append(f"Test documents that are also in the training set: {self.also_in_training:,}.")
        if self.unseen_labels:
            listed = ", ".join(f"{label} ({count:,})" for label, count in self.unseen_labels.items())
            remarks.append(f"Labels that the model has never seen: {listed}.")
        return remarks


class Tally:
    def __init__(self) -> None:
        self.documents = 0
        self._pairs: Counter[tuple[str, str]] = Counter()
        self._bins = [[0, 0.0, 0] for _ in range(CALIBRATION_BINS)]
        self._answered: Counter[tuple[float, bool]] = Counter()
        self._mistakes: list[Mistake] = []

    def add(self, label: str, predicted: str | None, probability: float, place: str, excerpt: str = "") -> None:
        is_right = label == predicted
        self.documents += 1
        self._pairs[label, predicted or NO_LABEL] += 1
        totals = self._bins[min(int(probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)]
        totals[0] += 1
        totals[1] += probability
        totals[2] += is_right
        self._answered.update((threshold, is_right) for threshold in THRESHOLDS if probability >= threshold)
        if not is_right:
            keep = heapq.heappush if len(self._mistakes) < MISTAKES_KEPT else heapq.heappushpop
            keep(self._mistakes, Mistake(probability, place, label, predicted or NO_LABEL, excerpt))

    def report(self, model: str, source: str | None, trained: dict[str, int]) -> Evaluation:
        actual: Counter[str] = Counter()
        predicted: Counter[str] = Counter()
        for (label, answer), count in self._pairs.items():
            actual[label] += count
            predicted[answer] += count
        confusion = {label: {label: 0} for label in sorted(actual)}
        for (label, answer), count in sorted(self._pairs.items()):
            confusion[label][answer] = count
        classes = {
            label: _class_figures(self._pairs[label, label], actual[label], predicted[label])
            for label in sorted((actual.keys() | predicted.keys()) - {NO_LABEL})
        }
        correct = self._answered[0, True]
        return Evaluation(
            model=model,
            source=source,
            documents=self.documents,
            correct=correct,
            incorrect=self.documents - correct,
            accuracy=correct / self.documents,
            macro_f1=sum(figures.f1 for figures in classes.values()) / len(classes),
            ece=sum(abs(right - probability) for _, probability, right in self._bins) / self.documents,
            baseline=actual[max(trained, key=trained.__getitem__)] / self.documents,
            classes=classes,
            confusion=confusion,
            coverage=[self._coverage(threshold) for threshold in THRESHOLDS],
            reliability=[Bin(int(n), probability / n, right / n) for n, probability, right in self._bins if n],
            mistakes=sorted(self._mistakes, reverse=True),
            unseen_labels={label: count for label, count in sorted(actual.items()) if label not in trained},
        )

    def _coverage(self, threshold: float) -> Coverage:
        right = self._answered[threshold, True]
        answered = right + self._answered[threshold, False]
        return Coverage(threshold, answered / self.documents, right / answered if answered else None)


def _class_figures(right: int, actual: int, predicted: int) -> ClassFigures:
    return ClassFigures(actual, right / max(predicted, 1), right / max(actual, 1), 2 * right / (actual + predicted))
