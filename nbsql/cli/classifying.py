"""Commands that classify."""

from contextlib import ExitStack
from typing import Annotated

import typer
from typer import Argument, Option

from nbsql.classifier import Classifier
from nbsql.cli import options
from nbsql.cli.option_groups import using
from nbsql.cli.options import AsJson, Encoding, Text
from nbsql.cli.terminal import counted, say, show, show_json, show_table
from nbsql.predictions import Prediction
lazy from nbsql.sources import ReadOptions, open_output, open_source


@using(reading=options.read_options, nb=options.classifier)
def classify(
    nb: Classifier,
    reading: ReadOptions,
    files: Annotated[list[str] | None, Argument(help="Each file is one document. Default: stdin.")] = None,
    text: Text = None,
    batch: Annotated[
        str | None, Option(metavar="SOURCE", help="Classify every row of a table, folder or list.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="With --batch: write .csv, .xlsx or .jsonl.")
    ] = None,
    min_probability: Annotated[float, Option(min=0, max=1, help="Give an empty label when less sure than this.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Print the best label for each document.

    Example: nbsql classify --text "my card has not arrived"

    Example: nbsql classify --batch tickets.csv --output labelled.xlsx
    """
    if batch is not None:
        if files or text is not None:
            raise typer.BadParameter("--batch takes one source, and no other files or --text")
        _classify_batch(nb, batch, reading, output, min_probability, as_json)
        return
    if output is not None or reading != ReadOptions(encoding=reading.encoding):
        raise typer.BadParameter("--output and the options for tables go with --batch")
    paths, texts = zip(*options.documents(files, text, reading.encoding), strict=True)
    if len(texts) == 1:
        _show(nb.classify(texts[0], min_probability=min_probability), None, as_json)
        return
    for path, prediction in zip(paths, nb.classify_many(texts, min_probability=min_probability), strict=True):
        _show(prediction, path, as_json)


def _classify_batch(
    nb: Classifier, path: str, reading: ReadOptions, output: str | None, min_probability: float, as_json: bool
) -> None:
    rows = unlabelled = guessed = 0
    with ExitStack() as stack:
        source = stack.enter_context(open_source(path, reading, labelled=False))
        writer = stack.enter_context(open_output(output, source)) if output else None
        has_paths = source.format in ("list", "folder", "zip", "tar")
        for record, prediction in nb.classify_source(
            source, min_probability=min_probability, top=None if as_json else 1
        ):
            rows += 1
            unlabelled += prediction.label is None
            guessed += prediction.label is not None and not prediction.known_terms
            if record.problem:
                say(f"Skipped {record.place}: {record.problem}")
            if writer:
                writer.write(record, prediction.label, prediction.probability)
            if as_json:
                _show(prediction, record.cells[0] if has_paths else None, as_json)
            elif not writer and source.format == "list":
                show(f"{record.cells[0]} {prediction.label or ''}")
            elif not writer:
                _show(prediction, None, as_json)
    if output:
        say(f"Wrote {counted(rows, 'row')} to {output} (read as {source.description}).")
        if unlabelled:
            say(f"{counted(unlabelled, 'row')} got no label.")
        if guessed:
            say(f"{counted(guessed, 'row')} had no text that the model knows, and got the largest class.")


def _show(prediction: Prediction, path: str | None, as_json: bool) -> None:
    if as_json:
        show_json(({"path": path} if path else {}) | vars(prediction))
    else:
        show(*[path] if path else [], prediction.label or "")


@using(nb=options.classifier)
def explain(
    nb: Classifier,
    file: Annotated[str | None, Argument(help="The document. Default: stdin.")] = None,
    text: Text = None,
    top: Annotated[int, Option(min=1, help="How many terms to show on each side.")] = 10,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show the terms that speak for the best label, and for the runner-up.

    Example: nbsql explain --text "my card has not arrived"
    """
    [(_, body)] = options.documents([file] if file else None, text, encoding)
    found = nb.explain(body)
    if as_json:
        show_json(found)
        return
    if found.runner_up is None:
        show(f"{found.label} is the model's only class.")
        return
    show(f"{found.label} ({found.probability:.1%}) over {found.runner_up} ({found.runner_up_probability:.1%})")
    leads = found.by_word()
    for heading, sign in ((f"For {found.label}", 1), (f"Against, for {found.runner_up}", -1)):
        side = sorted(((sign * lead, term) for term, lead in leads.items() if sign * lead >= 0.0005), reverse=True)
        if side:
            if rest := side[top:]:
                side[top:] = [(sum(lead for lead, _ in rest), f"({len(rest):,} more)")]
            show()
            show_table([heading, "Log-odds"], [(term, f"{lead:.3f}") for lead, term in side], numbers=range(1, 2))
    if not found.terms:
        show("The model knows none of this text's terms.")
