"""Classifying texts, and explaining the result. The scores come from SQL."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from nbsql.batching import batches_of
from nbsql.database.session import Session
from nbsql.errors import NbsqlError
from nbsql.models import Model
from nbsql.progress import Progress
from nbsql.sources import clean_text
lazy from nbsql.sources import Record, Source

# A batch looks each of its terms up once, so large ones are quicker. Sizes are in characters.
MOST_PER_BATCH = 1_500_000
LEAST_PER_BATCH = 20_000
SIZE_PER_TEXT = 400
SIZE_PER_CLASS = 5
EVERY_CLASS = 2**31 - 1
SUMMED_KINDS = {"letters": "(parts of words)", "pair": "(pairs of early words)"}


@dataclass(frozen=True)
class Prediction:
    label: str | None
    """None for a text that is None, or when the best probability is under the minimum."""
    probability: float | None = None
    """That of the best label, even when it is under the minimum."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Best first."""
    known_terms: int = 0
    """How many of the text's terms the model has seen. With none, the probabilities are the priors."""


def predict_one(model: Model, text: str | None, min_probability: float) -> Prediction:
    if not model.database.has_schema():
        model.trained_state()
    with model.database.reading() as session:
        return _score(session, model, [text], min_probability, None)[0]


def predict[T](
    model: Model,
    items: Iterable[T],
    text_of: Callable[[T], str | None],
    *,
    min_probability: float = 0,
    top: int | None = None,
) -> Iterator[tuple[T, Prediction]]:
    """Pairs each item with its prediction, in order. `top` keeps only that many probabilities."""
    classes = len(model.trained_state().classes)

    def size_of(item: T) -> int:
        return len(text_of(item) or "") + SIZE_PER_TEXT + SIZE_PER_CLASS * classes

    def score(session: Session, batch: list[T]) -> Iterator[tuple[T, Prediction]]:
        return zip(batch, _score(session, model, list(map(text_of, batch)), min_probability, top), strict=True)

    shares = [1] * model.database.workers
    batches = batches_of(items, size_of, most=MOST_PER_BATCH, least=LEAST_PER_BATCH, shares=shares)
    for scored in model.database.map(score, batches):
        yield from scored


def predict_source(
    model: Model, source: Source, min_probability: float, top: int | None, progress: Progress
) -> Iterator[tuple[Record, Prediction]]:
    """A malformed record gets no label."""

    def placed() -> Iterator[tuple[Record, float | None]]:
        return ((record, source.fraction_read()) for record in source)

    pairs = predict(
        model,
        placed(),
        lambda item: None if item[0].problem else item[0].text,
        min_probability=min_probability,
        top=top,
    )
    progress("Classifying", 0, None)
    for done, ((record, fraction), prediction) in enumerate(pairs, 1):
        progress("Classifying", done, fraction)
        yield record, prediction


def _score(
    session: Session, model: Model, texts: list[str | None], min_probability: float, top: int | None
) -> list[Prediction]:
    if not 0 <= min_probability <= 1:
        raise NbsqlError(f"The minimum probability must be from 0 to 1, not {min_probability}.")
    texts = [None if text is None else clean_text(text) for text in texts]
    rows = session.rows("predict", model=model.name, texts=texts, top=top or EVERY_CLASS)
    if not rows and any(text is not None for text in texts):
        raise model.untrained()
    predictions = [Prediction(None)] * len(texts)
    for number, known_terms, labels, probabilities in rows:
        label = labels[0] if probabilities[0] >= min_probability else None
        by_label = dict(zip(labels, probabilities, strict=True))
        predictions[number - 1] = Prediction(label, probabilities[0], by_label, known_terms)
    return predictions


@dataclass(frozen=True)
class Explanation:
    label: str
    probability: float
    runner_up: str | None
    runner_up_probability: float | None
    prior: float
    """What the label leads the runner-up by before any term is read."""
    terms: dict[str, float]
    """What each term adds to that lead, largest first; negative ones speak for the runner-up."""

    def by_word(self) -> dict[str, float]:
        """The same lead for a person to read: words and phrases, with the many small terms of other kinds summed."""
        leads = {"(the classes' priors)": self.prior}
        for term, lead in self.terms.items():
            name = SUMMED_KINDS.get(term.partition(": ")[0], term) if ": " in term else term
            leads[name] = leads.get(name, 0) + lead
        return leads


def explain(model: Model, text: str) -> Explanation:
    model.trained_state()
    with model.database.reading() as session:
        [(labels, probabilities, terms, margins)] = session.rows("explain", model=model.name, text=clean_text(text))
    if labels is None:
        raise model.untrained()
    if len(labels) == 1:
        return Explanation(labels[0], probabilities[0], None, None, 0, {})
    by_term = dict(zip(terms, margins, strict=True))
    return Explanation(labels[0], probabilities[0], labels[1], probabilities[1], by_term.pop(None), by_term)
