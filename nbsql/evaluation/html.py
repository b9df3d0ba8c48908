"""An evaluation as one self-contained page."""

import jinja2

from nbsql.evaluation.metrics import Evaluation

TERMS_PER_CLASS = 12
CELL = 14
LARGE_CELL = 44


def page(report: Evaluation, strongest_terms: dict[str, list[str]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nbsql.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: "-" if share is None else f"{share:.1%}"
    environment.filters["number"] = lambda count: f"{count:,}"
    places = {label: place for place, label in enumerate(report.classes)}
    cell = LARGE_CELL if len(places) <= 20 else CELL
    return environment.get_template("report.html").render(r=report, terms=strongest_terms, places=places, cell=cell)
