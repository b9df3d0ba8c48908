"""Learning a labelled collection, again and again as it changes."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path

from nbsql.errors import NbsqlError, SourceError
from nbsql.models import Model
from nbsql.progress import Progress
from nbsql.sources import ReadOptions, Record, Source, clean_text, open_source
from nbsql.training.learning import Learned, Learner
from nbsql.training.ledger import Ledger
from nbsql.training.storing import Origin

EXAMPLES_KEPT = 5
KEYS_PER_DELETE = 20_000


@dataclass
class Imported(Learned):
    source: str = ""
    """The name that its documents are stored under."""
    description: str = ""
    """How it was read."""
    examples: list[tuple[str, str]] = field(default_factory=list)
    """The first labels and texts."""
    missing: int = 0
    """Documents that an earlier import of this source had, and this one has not."""
    missing_examples: list[tuple[str, str]] = field(default_factory=list)
    removed: int = 0


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    name: str | None = None
    sync: bool = False
    replace: bool = False
    dry_run: bool = False
    allow_case_variants: bool = False


def source_name(path: str) -> str | None:
    """A file is known by its absolute path. A pipe is not known at all."""
    file = Path(path)
    return clean_text(str(file.resolve())) if path != "-" and (file.is_file() or file.is_dir()) else None


def import_source(
    model: Model, path: str | os.PathLike[str], reading: ReadOptions, options: ImportOptions, progress: Progress
) -> Imported:
    with open_source(path, reading) as source, closing(Ledger()) as ledger:
        name = options.name or source_name(os.fspath(path))
        if options.sync and not name:
            raise NbsqlError("--sync has to know which earlier import this is: name it with --source.")
        report = Imported(source=name or f"stdin at {datetime.now(UTC).isoformat()}")
        origin = Origin(
            source=report.source,
            is_collection=True,
            is_named=name is not None,
            replace=options.replace,
        )
        state = model.state_or_new()
        learner = Learner(
            model, state, origin, report, ledger, options.allow_case_variants, reading.skip_bad, options.dry_run
        )

        def show_progress() -> None:
            done, fraction = report.changed + report.unchanged, source.fraction_read()
            progress("Learning", done, fraction and fraction * done / max(report.read, 1))

        progress("Learning", 0, None)
        try:
            learner.learn(_keeping_examples(source, report), show_progress)
        except (NbsqlError, KeyboardInterrupt) as error:
            error.add_note(_committed(0 if options.dry_run else report.changed))
            raise
        report.description = source.description
        if not report.labels:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in report.skipped.items()) or "no rows"
            raise SourceError(f"{source.name}: there is nothing to learn ({reasons}); read as {source.description}")
        if state.exists and not (options.dry_run or model.database.is_joined):
            model.run("fold_now", leave_shards=False)  # whatever an interrupted import left pending
        if name and state.exists:
            _reconcile(model, report, ledger, sync=options.sync and not options.dry_run)
    return report


def _keeping_examples(source: Source, report: Imported) -> Iterator[Record]:
    for record in source:
        if len(report.examples) < EXAMPLES_KEPT and record.label and record.text:
            report.examples.append((record.label, record.text[:200]))
        yield record


def _committed(documents: int) -> str:
    if not documents:
        return "Nothing was committed."
    return f"{documents:,} documents were committed; the same command carries on from there."


def _reconcile(model: Model, report: Imported, ledger: Ledger, *, sync: bool) -> None:
    """Finds the documents that the source no longer has, and removes them if asked."""
    if sync and "malformed" in report.skipped:
        raise SourceError(
            f"{report.problems[0]}. The rest is learned, but --sync removed nothing, since it would take a malformed "
            "record for a deleted one: mend the file and import it again"
        )
    with model.database.writing() as session:

        def missing_keys() -> Iterator[str]:
            for key, label, excerpt in session.stream("listed_keys", model=model.name, source=report.source):
                if not ledger.has(key):
                    report.missing += 1
                    if len(report.missing_examples) < EXAMPLES_KEPT:
                        report.missing_examples.append((label, excerpt))
                    yield key

        for keys in batched(missing_keys(), KEYS_PER_DELETE, strict=False):
            if sync:
                report.removed += session.value(
                    "unlist_documents", model=model.name, source=report.source, keys=[*keys]
                )
