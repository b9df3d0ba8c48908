"""Evaluating a model, and auditing its labels."""

import heapq
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nbsql.errors import SourceError
from nbsql.evaluation.leave_one_out import Verdict, all_copies, verdicts
from nbsql.evaluation.metrics import Evaluation, Tally
from nbsql.models import Model
from nbsql.predictions import predict_source
from nbsql.progress import Progress
from nbsql.sources import ReadOptions, open_source
from nbsql.training.identity import DIGEST_BYTES, SPACES, digest

EXCERPT_LENGTH = 300
DIGESTS_PER_QUERY = 200_000


def evaluate_source(model: Model, path: str | os.PathLike[str], options: ReadOptions, progress: Progress) -> Evaluation:
    trained = model.trained_state().classes
    tally, overlap = Tally(), _Overlap(model)
    skipped: Counter[str] = Counter()
    with open_source(path, options) as source:
        for record, prediction in predict_source(model, source, 0, 1, progress):
            if reason := record.reason_to_skip():
                skipped[reason] += 1
                continue
            excerpt = record.text[:EXCERPT_LENGTH]
            tally.add(record.label or "", prediction.label, prediction.probability or 0, record.place, excerpt)
            overlap.add(record.text)
        if not tally.documents:
            raise SourceError(f"{source.name}: no row has both a text and a label; read as {source.description}")
    report = tally.report(model.name, source.name, trained)
    return replace(report, also_in_training=overlap.total(), skipped=dict(skipped))


class _Overlap:
    """Counts the texts that the model was trained on."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._waiting: Counter[bytes] = Counter()
        with model.database.reading() as session:
            self._found = 0 if session.value("can_read_documents") else None

    def add(self, text: str) -> None:
        self._waiting[digest(text)] += 1
        if len(self._waiting) >= DIGESTS_PER_QUERY:
            self.total()

    def total(self) -> int | None:
        if self._found is not None:
            with self._model.database.reading() as session:
                stored = session.rows(
                    "stored_digests",
                    model=self._model.name,
                    digests=[*self._waiting],
                    spaces=SPACES,
                    length=DIGEST_BYTES,
                )
            self._found += sum(self._waiting[found] for (found,) in stored)
        self._waiting.clear()
        return self._found


def evaluate_stored(model: Model, progress: Progress) -> Evaluation:
    trained = model.trained_state().classes
    tally = Tally()
    for verdict in _all_verdicts(model, "Evaluating", progress):
        tally.add(verdict.label, verdict.predicted, verdict.probability, verdict.key)
    if not tally.documents:
        raise model.unreadable()
    report = tally.report(model.name, None, trained)
    excerpts = _excerpts(model, [mistake.place for mistake in report.mistakes])
    for mistake in report.mistakes:
        mistake.text = excerpts.get(mistake.place, "")
    return report


@dataclass(frozen=True)
class Suspect:
    key: str
    label: str
    suggested: str
    probability: float
    """Of the suggested label."""
    text: str


def audit(model: Model, limit: int, progress: Progress) -> list[Suspect]:
    """The documents whose own label is least likely once they are left out."""
    wrong = (v for v in _all_verdicts(model, "Auditing", progress) if v.predicted not in (None, v.label))
    worst = heapq.nlargest(limit, wrong, key=lambda verdict: verdict.surprise)
    excerpts = _excerpts(model, [verdict.key for verdict in worst])
    return [Suspect(v.key, v.label, v.predicted or "", v.probability, excerpts.get(v.key, "")) for v in worst]


def strongest_terms(model: Model, count: int) -> dict[str, list[str]]:
    with model.database.reading() as session:
        if not session.value("can_read_documents"):
            return {}
        return dict(sorted(session.rows("strongest_terms", model=model.name, count=count)))


def _all_verdicts(model: Model, activity: str, progress: Progress) -> Iterator[Verdict]:
    total = model.trained_state().documents
    progress(activity, 0, None)
    for done, verdict in enumerate(verdicts(model, all_copies(model)), 1):
        progress(activity, done, done / total)
        yield verdict


def _excerpts(model: Model, keys: list[str]) -> dict[str, str]:
    with model.database.reading() as session:
        return dict(session.rows("excerpts", model=model.name, keys=keys, length=EXCERPT_LENGTH))
