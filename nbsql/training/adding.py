"""Learning texts that the caller has in hand."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from nbsql import limits
from nbsql.errors import NbsqlError
from nbsql.models import Model
from nbsql.sources import Record, clean_text
from nbsql.training.learning import Learned, Learner
from nbsql.training.ledger import Ledger
from nbsql.training.storing import Origin

type Example = tuple[str, str] | tuple[str, str, str]


def add(
    model: Model,
    examples: Iterable[Example],
    *,
    source: str | None,
    allow_case_variants: bool,
    corrects_repeats: bool = False,
) -> Learned:
    report = Learned()
    origin = Origin(source=source, corrects_repeats=corrects_repeats)
    with closing(Ledger()) as ledger:
        learner = Learner(model, model.state_or_new(), origin, report, ledger, allow_case_variants)
        learner.learn(_records(examples, source))
    return report


def _records(examples: Iterable[Example], source: str | None) -> Iterator[Record]:
    for number, example in enumerate(examples, 1):
        place = source or f"document {number}"
        if not isinstance(example, tuple | list) or len(example) not in (2, 3):
            raise TypeError(f"{place}: expected (text, label) or (text, label, key), not {type(example).__name__}")
        text, label, *key = example
        if not isinstance(text, str) or not isinstance(label, str | int) or isinstance(label, bool):
            raise TypeError(f"{place}: the text and the label must be strings")
        if len(text) > limits.DOCUMENT_BYTES:
            raise NbsqlError(f"{place}: the text is over the limit of {limits.DOCUMENT_BYTES:,} bytes.")
        if label == "" or key == [""]:
            raise NbsqlError(f"{place}: a label or a key cannot be empty.")
        yield Record(clean_text(text), clean_text(str(label)), str(key[0]) if key else None, place, ())
