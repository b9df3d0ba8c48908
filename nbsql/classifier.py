"""The Python API: one model of one database."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Self

from nbsql import models, predictions
from nbsql.database.connections import Target
from nbsql.database.database import Database
from nbsql.models import Difference, Model, ModelSummary, Settings, Status
from nbsql.predictions import Explanation, Prediction
from nbsql.progress import Progress, silent
from nbsql.sources import clean_text
lazy from nbsql.evaluation import evaluating, html
lazy from nbsql.evaluation.metrics import Evaluation
lazy from nbsql.sources import ReadOptions, Record, Source
lazy from nbsql.training import adding, editing, importing, transfer
lazy from nbsql.training.learning import Learned
lazy from nbsql.tuning import tuner
lazy from nbsql.tuning_result import Tuning

type File = str | os.PathLike[str]


class Classifier:
    """`url` is a URL, a SQLAlchemy Engine, or a SQLAlchemy or psycopg Connection whose transaction it joins.

    With none, it is NBSQL_DATABASE_URL or else the embedded server. Threads may share a Classifier unless it has joined
    a transaction. `progress` hears how far long jobs are.
    """

    def __init__(self, url: Target = None, model: str = "default", *, progress: Progress = silent) -> None:
        self.model = model
        self._database = Database(url)
        self._model = Model(self._database, model)
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    # Training

    def add(
        self,
        text: str,
        label: str,
        *,
        key: str | None = None,
        source: str | None = None,
        tune: bool = True,
        allow_case_variants: bool = True,
    ) -> Learned:
        """Learn one text. The same text or key again changes nothing, or corrects the label."""
        example = (text, label) if key is None else (text, label, key)
        report = adding.add(
            self._model, [example], source=source, allow_case_variants=allow_case_variants, corrects_repeats=key is None
        )
        return self._tuned(report) if tune else report

    def add_many(
        self,
        examples: Iterable[tuple[str, str] | tuple[str, str, str]],
        *,
        source: str | None = None,
        tune: bool = True,
        allow_case_variants: bool = True,
    ) -> Learned:
        """Learn (text, label) or (text, label, key) tuples. Repeats among them all count."""
        report = adding.add(self._model, examples, source=source, allow_case_variants=allow_case_variants)
        return self._tuned(report) if tune else report

    def _tuned(self, report: Learned) -> Learned:
        report.tuning = self.tune_if_due() if report.changed else None
        return report

    def import_source(
        self,
        path: File,
        options: ReadOptions | None = None,
        *,
        name: str | None = None,
        sync: bool = False,
        replace: bool = False,
        dry_run: bool = False,
        tune: bool = True,
        allow_case_variants: bool = False,
    ) -> importing.Imported:
        """Learn a labelled file or folder. Running it again adds only what is missing."""
        choices = importing.ImportOptions(
            name=name, sync=sync, replace=replace, dry_run=dry_run, allow_case_variants=allow_case_variants
        )
        report = importing.import_source(self._model, path, options or ReadOptions(), choices, self._progress)
        report.tuning = self.tune_if_due() if tune and not dry_run else None
        return report

    def remove(
        self,
        *,
        texts: Sequence[str] = (),
        keys: Sequence[str] = (),
        label: str | None = None,
        source: str | None = None,
        tune: bool = True,
    ) -> editing.Removed:
        """Untrain the documents that match everything given."""
        report = editing.remove(self._model, editing.Selection(texts=texts, keys=keys, label=label, source=source))
        # A fit to documents that are gone is replaced, but removing never makes the first one.
        if tune and report.removed and self._model.state().tuned_documents:
            report.tuning = self.tune_if_due()
        return report

    def relabel(
        self,
        to: str,
        *,
        texts: Sequence[str] = (),
        keys: Sequence[str] = (),
        label: str | None = None,
        source: str | None = None,
        allow_case_variants: bool = True,
    ) -> int:
        """Give the documents that match another label. Returns how many matched."""
        selection = editing.Selection(texts=texts, keys=keys, label=label, source=source)
        return editing.relabel(self._model, selection, to, allow_case_variants=allow_case_variants)

    def attach(self, table: str, *, body: str = "body", label: str = "label", confirmed: str | None = None) -> None:
        """Learn from a table's rows, now and as they change. `body` names one column, or several with commas."""
        self._progress("Learning", 0, None)
        self._database.install()
        with self._database.writing() as session:
            session.run("attach", model=self.model, table=table, body=body, label=label, confirmed=confirmed)

    def detach(self, table: str) -> None:
        """Stop following a table, and keep what was learned."""
        self._model.run("detach", table=table)

    # Classifying

    def classify(self, text: str | None, *, min_probability: float = 0) -> Prediction:
        return predictions.predict_one(self._model, _text(text), min_probability)

    def classify_many(self, texts: Iterable[str | None], *, min_probability: float = 0) -> list[Prediction]:
        """In order, and much quicker than one at a time."""
        if isinstance(texts, str):
            raise TypeError("classify_many takes several texts; use classify for one")
        pairs = predictions.predict(self._model, texts, _text, min_probability=min_probability)
        return [prediction for _, prediction in pairs]

    def classify_source(
        self, source: Source, *, min_probability: float = 0, top: int | None = None
    ) -> Iterator[tuple[Record, Prediction]]:
        """Streams an open source's records with their predictions. `top` keeps only that many probabilities."""
        return predictions.predict_source(self._model, source, min_probability, top, self._progress)

    def explain(self, text: str) -> Explanation:
        return predictions.explain(self._model, text)

    def tokens(self, text: str) -> list[str]:
        self._database.install()
        with self._database.reading() as session:
            return list(session.value("tokens", model=self.model, text=clean_text(text)))

    # Measuring and improving

    def evaluate(self, path: File | None = None, options: ReadOptions | None = None) -> Evaluation:
        """On a labelled source or, with none, by leave-one-out on the stored documents. Changes nothing."""
        if path is None:
            return evaluating.evaluate_stored(self._model, self._progress)
        return evaluating.evaluate_source(self._model, path, options or ReadOptions(), self._progress)

    def html_report(self, evaluation: Evaluation) -> str:
        """One page that needs no other file."""
        return html.page(evaluation, evaluating.strongest_terms(self._model, html.TERMS_PER_CLASS))

    def audit(self, limit: int = 50) -> list[evaluating.Suspect]:
        """The stored documents most likely to be mislabelled, worst first."""
        return evaluating.audit(self._model, limit, self._progress)

    def tune(self) -> Tuning:
        """Fit the weighted method's coefficients, or another method's alpha, to the stored documents."""
        return tuner.tune(self._model, self._progress)

    def tune_if_due(self) -> Tuning | None:
        """What `add`, `import_source` and `remove` do by themselves. Never inside an application's transaction."""
        if self._database.is_joined or not self._model.state_or_new().reason_to_tune:
            return None
        return tuner.tune_automatically(self._model, self._progress)

    # Managing

    def status(self) -> Status:
        return models.status(self._model)

    def sources(self) -> list[str]:
        """The files, folders and tables that its documents came from."""
        return editing.sources(self._model)

    def models(self) -> list[ModelSummary]:
        """Every model of the database."""
        return models.list_models(self._database)

    def create(self, settings: Settings | None = None) -> None:
        """Needed only for settings other than the defaults."""
        self._model.create(settings or Settings())

    def drop(self) -> None:
        self._model.run("drop_model")

    def verify(self, limit: int | None = None) -> list[Difference]:
        """How the counts differ from a recount, and the documents from attached tables. Empty when all is well."""
        self._progress("Recounting", 0, None)
        return models.verify(self._model, limit)

    def rebuild(self, settings: Settings | None = None) -> None:
        """Recount from the documents, with any new settings."""
        self._progress("Recounting", 0, None)
        self._model.run("rebuild", **asdict(settings or Settings()))

    def export(self, path: File) -> int:
        """Write the whole model to a file. Returns the number of documents."""
        return transfer.export(self._model, path, self._progress)

    def restore(self, path: File, *, replace: bool = False) -> int:
        """Make this model from an exported one. Returns the number of documents."""
        return transfer.restore(self._model, path, replace=replace, progress=self._progress)


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError(f"a text to classify must be a string or None, not {type(value).__name__}")
