"""Picks a sample, tries parameters on it by leave-one-out, and saves them only if they do no worse."""

import json
from dataclasses import dataclass
from itertools import islice

from nbsql.errors import NbsqlError
from nbsql.evaluation.leave_one_out import Copies, all_copies, verdicts
from nbsql.models import Model, State
from nbsql.progress import Progress
from nbsql.tuning_result import Figures, Tuning
lazy from nbsql.tuning.features import fetch_features
lazy from nbsql.tuning.regression import Fit, candidates

ALPHAS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
# Thirty features for each of these, at four bytes, keep the fit under 50 MB.
MOST_DOCUMENT_CLASS_PAIRS = 400_000
WORST_SURPRISE = 700
# However long they are: a fit to fewer does not beat the defaults.
FEWEST_DOCUMENTS = 300


@dataclass(frozen=True)
class Budget:
    documents: int
    size: int


QUICK = Budget(documents=4000, size=2_400_000)
THOROUGH = Budget(documents=10_000, size=12_000_000)


def tune(model: Model, progress: Progress) -> Tuning:
    state = model.trained_state()
    if len(state.classes) < 2:
        raise NbsqlError(f'Model "{model.name}" has one class, so there is nothing to tune: add another label first.')
    is_weighted = state.settings.method == "weighted"
    sample = _sample(model, state, THOROUGH if is_weighted else QUICK)
    if not sample:
        raise model.unreadable()
    return (_fit if is_weighted else _search_alpha)(model, state, sample, progress)


def tune_automatically(model: Model, progress: Progress) -> Tuning | None:
    """After a write, which must not seem to have failed because its writer cannot read enough of the model."""
    state = model.state()
    sample = _sample(model, state, QUICK)
    return _fit(model, state, sample, progress) if sample else None


def _sample(model: Model, state: State, budget: Budget) -> list[Copies]:
    most = min(budget.documents, max(MOST_DOCUMENT_CLASS_PAIRS // len(state.classes), 1))
    sample, size = [], 0
    for copies in islice(all_copies(model, page_size=most), most):
        if size >= budget.size:
            break
        sample.append(copies)
        size += min(copies.size, budget.size // FEWEST_DOCUMENTS)
    return sample


def _measure(model: Model, sample: list[Copies], alpha: float | None = None) -> tuple[int, Figures]:
    found = list(verdicts(model, sample, alpha))
    count = max(len(found), 1)
    accuracy = sum(verdict.label == verdict.predicted for verdict in found) / count
    return len(found), Figures(accuracy, sum(min(verdict.surprise, WORST_SURPRISE) for verdict in found) / count)


def _search_alpha(model: Model, state: State, sample: list[Copies], progress: Progress) -> Tuning:
    alphas = list(dict.fromkeys([state.settings.alpha, *ALPHAS]))
    tried = []
    for done, alpha in enumerate(alphas):
        progress("Tuning", done * len(sample), done / len(alphas))
        documents, figures = _measure(model, sample, alpha)
        tried.append(Figures(figures.accuracy, alpha=alpha))
    before, best = tried[0], max(tried, key=lambda figures: figures.accuracy)  # a tie keeps the one in use
    if best is not before:
        model.run("save_alpha", alpha=best.alpha)
    return Tuning(documents, before, best, best is not before)


def _fit(model: Model, state: State, sample: list[Copies], progress: Progress) -> Tuning:
    with model.database.reading() as session:
        inputs = session.value("tuning_state", model=model.name)
    features = fetch_features(model, state, inputs["sizes"], sample, progress)
    current = Fit.from_json(inputs["fit"], features.labels)
    # The features are measured against the classes as they are now, which the fit in use may not be.
    is_comparable = inputs["fit"]["most_entropy"] == inputs["entropy_now"]
    before = current.figures(features) if is_comparable else _measure(model, sample)[1]

    saved, after = current.to_json(features.labels, inputs["fit"]["most_entropy"]), before
    default = Fit.from_json(inputs["default"], features.labels)
    for fit in candidates(features, current, default, may_change_labels=state.is_large_enough_to_fit):
        figures = fit.figures(features)
        if figures.accuracy >= before.accuracy and (figures.log_loss or 0) < (before.log_loss or 0) - 1e-6:
            saved, after = fit.to_json(features.labels, inputs["entropy_now"]), figures
            break
    # Saved even if it is the old one, so that the next import does not try again at once.
    model.run("save_fit", fit=json.dumps(saved | {"documents": state.documents}))
    return Tuning(len(features.truth), before, after, after is not before)
