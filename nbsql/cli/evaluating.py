"""Commands that measure and improve a model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.describing import command, describe_tuning
from nbsql.cli.option_groups import using
from nbsql.cli.options import AsJson
from nbsql.cli.terminal import excerpt, say, show, show_json, show_table
from nbsql.evaluation.metrics import Evaluation
from nbsql.sources import ReadOptions

WIDEST_MATRIX = 20
CONFUSIONS_SHOWN = 20


@using(reading=options.read_options, nb=options.classifier)
def evaluate(
    nb: Classifier,
    reading: ReadOptions,
    source: Annotated[str | None, Argument(help="Labelled test documents. Default: the model's own.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write a page with charts.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure accuracy on a labelled source, or by leave-one-out on the stored documents.

    Example: nbsql evaluate test.csv --html report.html
    """
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("the name after --html must end in .html")
    report = nb.evaluate(source, reading)
    if as_json:
        show_json(report)
    else:
        _show_report(report)
    if html:
        html.write_text(nb.html_report(report), encoding="utf-8")
        say(f"Wrote {html}.")


def _show_report(report: Evaluation) -> None:
    show(f"Model {report.model} on {report.source or 'its own documents, by leave-one-out'}")
    show(f"Documents:          {report.documents:,} ({report.correct:,} correct, {report.incorrect:,} incorrect)")
    show(f"Accuracy:           {report.accuracy:.2%} (always the largest class: {report.baseline:.2%})")
    show(f"Macro F1:           {report.macro_f1:.3f}")
    show(f"Calibration error:  {report.ece:.3f}")
    for remark in report.remarks():
        show(remark)
    show()
    show_table(
        ["Class", "Documents", "Precision", "Recall", "F1"],
        [
            (label, f"{c.documents:,}", f"{c.precision:.3f}", f"{c.recall:.3f}", f"{c.f1:.3f}")
            for label, c in report.classes.items()
        ],
        numbers=range(1, 5),
    )
    show()
    _show_confusion(report)
    show()
    show_table(
        ["--min-probability", "Coverage", "Accuracy"],
        [
            (f"{c.min_probability:g}", f"{c.coverage:.1%}", "-" if c.accuracy is None else f"{c.accuracy:.1%}")
            for c in report.coverage
        ],
        numbers=range(3),
    )


def _show_confusion(report: Evaluation) -> None:
    labels = list(report.classes)
    if len(labels) > WIDEST_MATRIX:
        pairs = [
            (n, label, other) for label, row in report.confusion.items() for other, n in row.items() if other != label
        ]
        show("The commonest confusions (--html and --json have the whole matrix)")
        worst = sorted(pairs, key=lambda pair: -pair[0])[:CONFUSIONS_SHOWN]
        show_table(["True", "Predicted", "Documents"], [(a, b, f"{n:,}") for n, a, b in worst], numbers=range(2, 3))
        return
    # Long labels would not fit across the top, so columns then go by their rows' numbers.
    is_numbered = sum(map(len, labels)) > 50
    names = [f"{number} {label}" if is_numbered else label for number, label in enumerate(labels, 1)]
    show("Confusion matrix")
    show_table(
        ["True \\ Predicted", *(name.split()[0] if is_numbered else name for name in names)],
        [
            (name, *(str(report.confusion.get(label, {}).get(other, 0)) for other in labels))
            for name, label in zip(names, labels, strict=True)
        ],
        numbers=range(1, len(labels) + 1),
    )


@using(nb=options.classifier)
def tune(nb: Classifier, as_json: AsJson = False) -> None:
    """Fit the model's scoring parameters to its own documents.

    `import` and `add` do this by themselves for the default method.

    Example: nbsql tune --model tickets
    """
    tuning = nb.tune()
    if as_json:
        show_json(tuning)
    else:
        show(describe_tuning(tuning))


@using(nb=options.classifier)
def audit(
    nb: Classifier,
    limit: Annotated[int, Option("--limit", "-n", min=1, help="How many documents to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List the stored documents whose label is probably wrong, worst first.

    Example: nbsql audit --limit 20
    """
    suspects = nb.audit(limit)
    if as_json:
        for suspect in suspects:
            show_json(suspect)
    elif suspects:
        rows = [(s.key, s.label, s.suggested, f"{s.probability:.1%}", excerpt(s.text)) for s in suspects]
        show_table(["Key", "Label", "Suggested", "Probability", "Text"], rows, numbers=range(3, 4))
        relabel = command(nb.model, "relabel", "--key", "KEY", "--to", "LABEL")
        say(f"Correct one with {relabel}, or in its table if that is attached.")
    else:
        say("Every document's label is also the one that the others suggest.")
