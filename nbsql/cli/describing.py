"""What several commands say about a model."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict

from nbsql.classifier import Classifier
from nbsql.cli.terminal import counted, say
from nbsql.models import AttachedTable, Settings
lazy from nbsql.tuning_result import Figures, Tuning

MOST_NAMED = 20


def describe_settings(settings: Settings) -> str:
    others = {name: value for name, value in asdict(settings).items() if value and name != "method"}
    return ", ".join([str(settings.method), *(f"{name.replace('_', ' ')} {value}" for name, value in others.items())])


def describe_table(table: AttachedTable) -> str:
    if table.problem:
        return f"{table.table}, NOT LEARNING: {table.problem}; attach it again"
    return (
        f"{table.table}: {counted(table.learned, 'row')} learned; skipped: {table.unlabelled:,} unlabelled, "
        f"{table.unconfirmed:,} unconfirmed, {table.too_large:,} too large"
    )


def describe_tuning(tuning: Tuning) -> str:
    def figures(of: Figures) -> str:
        return f"accuracy {of.accuracy:.2%} " + (
            f"at alpha {of.alpha:g}" if of.alpha else f"and log loss {of.log_loss:.3f}"
        )

    outcome = f"after, {figures(tuning.after)}" if tuning.changed else "nothing did better, so it stays as it was"
    sample = counted(tuning.documents, "document")
    return f"Tuned on {sample} by leave-one-out: before, {figures(tuning.before)}; {outcome}."


def tune_and_say_if_due(nb: Classifier) -> None:
    if tuning := nb.tune_if_due():
        say(describe_tuning(tuning))


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def command(model: str, *arguments: str) -> str:
    """One to suggest, which can be pasted into a shell as it is."""
    return f"`{shlex.join(['nbsql', *arguments, *(['--model', model] if model != 'default' else [])])}`"
