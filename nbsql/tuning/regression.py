"""A softmax regression on leave-one-out features, pulled towards the default coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from nbsql.tuning.features import GATES, KINDS, Features, Floats
from nbsql.tuning_result import Figures

PULL = 2.0
MOST_ITERATIONS = 150
PER_SIDE = KINDS * GATES


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    """Those of the evidence, then those of the class size."""
    prior_weight: float
    offsets: Floats

    @classmethod
    def from_json(cls, fit: dict[str, Any], labels: list[str]) -> Self:
        offsets = np.array([fit["offsets"].get(label, 0) for label in labels], float)
        return cls(np.array(fit["coefficients"], float).ravel(), fit["prior_weight"], offsets)

    def to_json(self, labels: list[str], most_entropy: float) -> dict[str, Any]:
        return {
            "coefficients": self.coefficients.reshape(2, KINDS, GATES).tolist(),
            "prior_weight": self.prior_weight,
            "most_entropy": most_entropy,
            "offsets": dict(zip(labels, self.offsets.tolist(), strict=True)),
        }

    def blend(self, own_share: float, other: Fit, other_share: float) -> Fit:
        return Fit(
            own_share * self.coefficients + other_share * other.coefficients,
            own_share * self.prior_weight + other_share * other.prior_weight,
            own_share * self.offsets + other_share * other.offsets,
        )

    def scores(self, f: Features) -> Floats:
        """By text and class."""
        evidence = f.evidence @ self.coefficients[:PER_SIDE].astype(np.float32)
        biases = 0 if f.is_uniform else self.prior_weight * _log_prior(f) + np.outer(f.has_known_terms, self.offsets)
        scores: Floats = evidence + np.outer(f.gates @ self.coefficients[PER_SIDE:], f.sizes) + biases
        return scores

    def figures(self, f: Features) -> Figures:
        log_probabilities = log_softmax(self.scores(f), axis=1)
        accuracy = np.mean(log_probabilities.argmax(1)[f.texts] == f.truth)
        return Figures(float(accuracy), float(-log_probabilities[f.texts, f.truth].mean()))


def candidates(f: Features, current: Fit, default: Fit, *, may_change_labels: bool) -> Iterator[Fit]:
    """Boldest first. The last only makes the fit in use more or less sure, and so changes no label."""
    if may_change_labels:
        fitted = _regress(f, default)
        yield fitted
        for step in (0.5, 0.25):
            yield _calibrated(f, fitted.blend(step, current, 1 - step))
    yield _calibrated(f, current)


def _log_prior(f: Features) -> Floats:
    return np.log(f.documents / f.documents.sum())


def _targets(f: Features) -> Floats:
    """By text and class: how much each counts. A text counts once however many copies it has."""
    targets = np.zeros(f.evidence.shape[:2])
    np.add.at(targets, (f.texts, f.truth), 1)
    targets /= np.maximum(targets.sum(1, keepdims=True), 1)
    if f.is_uniform:
        targets *= np.minimum(f.documents.mean() / f.documents, 10)
    return targets


def _calibrated(f: Features, fit: Fit) -> Fit:
    scores, targets = fit.scores(f), _targets(f)

    def loss(log_scale: float) -> float:
        return float(-(targets * log_softmax(scores * np.exp(log_scale), axis=1)).sum() + 4 * PULL * log_scale**2)

    return fit.blend(float(np.exp(minimize_scalar(loss, bounds=(-2, 1), method="bounded").x)), fit, 0)


def _regress(f: Features, default: Fit) -> Fit:
    log_prior, count = _log_prior(f), len(default.coefficients)
    prior = np.exp(log_prior)
    # A phantom class of one document, which is never right, keeps the fit from favouring a label that is added later.
    targets = np.pad(_targets(f), ((0, 0), (0, 1)))
    weights = targets.sum(1, keepdims=True)
    sizes = np.append(f.sizes, f.sizes.max())
    phantom_bias = 0 if f.is_uniform else -default.prior_weight * np.log(f.documents.sum())

    def unpack(change: Floats) -> Fit:
        offsets = change[count] * log_prior + change[count + 1 :]
        # Centred, so that the 0 which a new class gets is an ordinary offset.
        return Fit(default.coefficients + change[:count], default.prior_weight, offsets - offsets @ prior)

    def loss(change: Floats) -> tuple[float, Floats]:
        fit = unpack(change)
        phantom = f.gates @ fit.coefficients[PER_SIDE:] * sizes[-1] + phantom_bias
        log_probabilities = log_softmax(np.column_stack([fit.scores(f), phantom]), axis=1)
        errors = weights * np.exp(log_probabilities) - targets
        by_class = f.has_known_terms @ errors[:, :-1] * (not f.is_uniform)
        by_class -= by_class.sum() * prior
        by_evidence = (errors[:, None, :-1].astype(np.float32) @ f.evidence).sum((0, 1), dtype=float)
        gradient = np.concatenate([by_evidence, errors @ sizes @ f.gates, [by_class @ log_prior], by_class])
        return float(PULL * change @ change / 2 - (targets * log_probabilities).sum()), gradient + PULL * change

    start = np.zeros(count + 1 + len(f.labels))
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": MOST_ITERATIONS}).x)
