"""Models: their settings and their state."""

from dataclasses import asdict, dataclass, field
from typing import Any

from nbsql.database.database import Database
from nbsql.errors import DatabaseError, NbsqlError, UnknownModelError, UntrainedModelError

# Below these, a fit does more harm than good; past this change of size, another is worth its time.
TUNING_DOCUMENTS = 300
TUNING_DOCUMENTS_PER_CLASS = 20
TUNING_GROWTH = 1.25


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What is None takes the method's default in a new model, and stays as it is in a rebuild."""

    method: str | None = None
    alpha: float | None = None
    token_pattern: str | None = None
    ngrams: int | None = None
    stem: str | None = None
    stopwords: str | None = None
    keep_case: bool | None = None
    unseen: str | None = None
    prior: str | None = None


@dataclass(frozen=True)
class Model:
    """One model of one database. It need not exist yet."""

    database: Database
    name: str

    def state(self) -> State:
        """Raises UnknownModelError, except for "default", which is empty until it exists."""
        if not self.database.has_schema():
            self.refuse_unless_default()
            return State()
        with self.database.reading() as session:
            state = session.value("status", model=self.name)
        return State(
            exists=state["exists"],
            settings=Settings(**state["settings"]),
            classes=dict(sorted(state["classes"].items())),
            tuned_documents=state["tuned_documents"],
            tuned_labels=frozenset(state["tuned_labels"]),
        )

    def state_or_new(self) -> State:
        try:
            return self.state()
        except UnknownModelError:
            return State()

    def trained_state(self) -> State:
        state = self.state()
        if not state.classes:
            raise self.untrained()
        return state

    def refuse_unless_default(self) -> None:
        if self.name != "default":
            raise UnknownModelError(f'Model "{self.name}" does not exist: create it by adding a document.')

    def untrained(self) -> UntrainedModelError:
        return UntrainedModelError(
            f'Model "{self.name}" has no documents: add some with `nbsql add --label LABEL FILE` or `nbsql import`, '
            "or name another with --model."
        )

    def unreadable(self) -> NbsqlError:
        return NbsqlError(
            f'This role cannot read the documents of model "{self.name}": connect as the schema\'s owner.'
        )

    def create(self, settings: Settings, *, exist_ok: bool = False) -> None:
        self.database.install()
        try:
            with self.database.writing() as session:
                session.run("create_model", model=self.name, **asdict(settings))
        except DatabaseError as error:
            if not (exist_ok and error.sqlstate == "NB002"):
                raise

    def run(self, query: str, /, **parameters: object) -> None:
        """One statement on a model that has to exist."""
        if not self.state().exists:
            raise self.untrained()
        with self.database.writing() as session:
            session.run(query, model=self.name, **parameters)


@dataclass(frozen=True)
class State:
    exists: bool = False
    settings: Settings = field(default_factory=Settings)
    classes: dict[str, int] = field(default_factory=dict)
    tuned_documents: int = 0
    tuned_labels: frozenset[str] = frozenset()

    @property
    def documents(self) -> int:
        return sum(self.classes.values())

    @property
    def is_large_enough_to_fit(self) -> bool:
        return self.documents >= max(TUNING_DOCUMENTS, TUNING_DOCUMENTS_PER_CLASS * len(self.classes))

    @property
    def reason_to_tune(self) -> str | None:
        if self.settings.method != "weighted" or len(self.classes) < 2 or not self.is_large_enough_to_fit:
            return None
        if not self.tuned_documents:
            return "it has never been tuned"
        if self.tuned_labels != self.classes.keys():
            return "its classes have changed since it was tuned"
        if self.documents >= self.tuned_documents * TUNING_GROWTH:
            return f"it has grown from {self.tuned_documents:,} documents since it was tuned"
        if self.documents <= self.tuned_documents / TUNING_GROWTH:
            return f"it has shrunk from {self.tuned_documents:,} documents since it was tuned"
        return None


@dataclass(frozen=True)
class AttachedTable:
    table: str
    problem: str | None
    """Why it has stopped training the model, if it has."""
    learned: int = 0
    unlabelled: int = 0
    unconfirmed: int = 0
    too_large: int = 0


@dataclass(frozen=True)
class Status:
    model: str
    documents: int
    classes: dict[str, int]
    settings: Settings
    reason_to_tune: str | None
    tuned_documents: int
    terms: int = 0
    size_bytes: int = 0
    """Of all the database's models together."""
    attached: list[AttachedTable] = field(default_factory=list)
    """Only the owner of the schema sees these."""


def status(model: Model) -> Status:
    state = model.state()
    details: dict[str, Any] = {}
    if state.exists:
        with model.database.reading() as session:
            details["terms"] = session.value("vocabulary", model=model.name)
            [(details["size_bytes"], is_owner)] = session.rows("size")
            tables = session.rows("attachment_status", model=model.name) if is_owner else []
        details["attached"] = [AttachedTable(table, problem, **counts or {}) for table, problem, counts in tables]
    return Status(
        model.name,
        state.documents,
        state.classes,
        state.settings,
        state.reason_to_tune,
        state.tuned_documents,
        **details,
    )


@dataclass(frozen=True)
class ModelSummary:
    name: str
    settings: Settings
    documents: int
    classes: int


def list_models(database: Database) -> list[ModelSummary]:
    if not database.has_schema():
        return []
    with database.reading() as session:
        rows = session.rows("list_models")
    return [ModelSummary(name, Settings(**settings), *counts) for name, settings, *counts in rows]


@dataclass(frozen=True)
class Difference:
    problem: str
    label: str | None
    item: str | None
    """The term, or the document's key."""
    stored: str | None
    expected: str


def verify(model: Model, limit: int | None) -> list[Difference]:
    if not model.state().exists:
        return []
    with model.database.reading() as session:
        return [Difference(*row) for row in session.rows("verify", model=model.name, limit=limit)]
