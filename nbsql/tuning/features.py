"""The leave-one-out features that SQL computes for the weighted method, as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nbsql.database.session import Row, Session
from nbsql.evaluation.leave_one_out import Copies, over_batches
from nbsql.models import Model, State
from nbsql.progress import Progress

KINDS, GATES = 5, 6
# PostgreSQL's binary form of a two-dimensional array: a header, then a length before each element.
ARRAY_HEADER_BYTES = 28
ELEMENT = np.dtype([("length", ">i4"), ("value", ">f8")])

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Features:
    labels: list[str]
    documents: NDArray[np.int64]
    """By class."""
    sizes: Floats
    """By class."""
    is_uniform: bool
    evidence: NDArray[np.float32]
    """By text, class and coefficient."""
    gates: Floats
    """By text and coefficient."""
    has_known_terms: Floats
    """By text: 1 or 0."""
    texts: NDArray[np.intp]
    """By sampled document: its text. Copies share one."""
    truth: NDArray[np.intp]
    """By sampled document: its class."""


def fetch_features(
    model: Model, state: State, sizes: dict[str, float], sample: list[Copies], progress: Progress
) -> Features:
    # Writers carry on meanwhile, so classes may come and go; the fit is for those that there were at the start.
    labels = [label for label in state.classes if label in sizes]
    place_of = {label: place for place, label in enumerate(labels)}
    gates_place, nowhere = len(labels), len(labels) + 1
    sums = np.zeros((len(sample), len(labels) + 2, KINDS, GATES), np.float32)
    texts: list[int] = []
    truth: list[int] = []

    def fetch(session: Session, key_sets: str) -> list[Row]:
        return session.rows("features", model=model.name, key_sets=key_sets)

    text = 0
    progress("Tuning", 0, None)
    for batch in over_batches(model, sample, fetch):
        for own_labels, class_labels, raw in batch:
            if class_labels is not None:
                places = np.array([gates_place, *(place_of.get(label, nowhere) for label in class_labels)])
            rows = np.frombuffer(raw[ARRAY_HEADER_BYTES:], ELEMENT)["value"].reshape(-1, 2 + GATES)
            sums[text, places[rows[:, 1].astype(int)], rows[:, 0].astype(int) - 1] = rows[:, 2:]
            classes = [place_of[label] for label in own_labels if label in place_of]
            truth += classes
            texts += [text] * len(classes)
            text += 1
        progress("Tuning", text, text / len(sample))
    if not truth:
        raise model.untrained()

    by_class = sums.reshape(len(sample), -1, KINDS * GATES)[:text]
    return Features(
        labels=labels,
        documents=np.array([state.classes[label] for label in labels]),
        sizes=np.array([sizes[label] for label in labels], float),
        is_uniform=state.settings.prior == "uniform",
        evidence=by_class[:, :gates_place],
        gates=by_class[:, gates_place].astype(float),
        has_known_terms=by_class[:, gates_place].any(axis=1).astype(float),
        texts=np.array(texts),
        truth=np.array(truth),
    )
