"""The weighted method against docs/scoring.md, written out again the slow and plain way."""

import json
from collections import Counter, defaultdict
from math import log, sqrt
from random import Random

import pytest

from tests.support import made_up_documents

TRAINING = [*made_up_documents(80, classes=4, words=25), ("thanks", "stray"), ("", "c0")]


def terms_of(tokens):
    """(kind, text) for each term, and how many are words or phrases."""
    plain = {(0, word) for word in tokens} | {(1, " ".join(tokens[i : i + 2])) for i in range(len(tokens) - 1)}
    line = f" {' '.join(tokens)} "
    letters = {(2, line[i : i + 4]) for i in range(len(line) - 3)} if len(line) <= 200 else set()
    edges = {(3, ("start", *tokens[:n])) for n in (1, 2, 3)} | {(3, ("end", *tokens[-n:])) for n in (1, 2)}
    pairs = {(4, tuple(sorted((a, b)))) for i, a in enumerate(tokens[:8]) for b in tokens[i + 2 : 8]}
    return (plain | letters | edges | pairs if tokens else set()), len(plain)


def reference_scores(text, fit):
    mass, totals, pairs = defaultdict(Counter), Counter(), 0
    documents = Counter(label for _, label in TRAINING)
    for body, label in TRAINING:
        terms, count = terms_of(body.split())
        for term in terms:
            mass[term][label] += 1 / sqrt(count)
        totals[label] += sqrt(count)
        pairs += count
    settled = [label for label, n in documents.items() if n >= 5 or n * 10 > max(documents.values())]
    unit = totals.total() / pairs
    smallness = {label: sum(totals[s] for s in settled) / len(settled) / totals[label] for label in documents}
    size = {label: log(min(smallness[label], 5, max(smallness[s] for s in settled))) for label in documents}

    terms, count = terms_of(text.split())
    opening = f" {' '.join(text.split()[:40])} "
    offsets = fit["offsets"] if terms & mass.keys() else {}
    scores = {c: fit["prior_weight"] * log(n / len(TRAINING)) + offsets.get(c, 0) for c, n in documents.items()}
    for kind, term in terms & mass.keys():
        cells = mass[kind, term]
        spread = [cell * smallness[label] for label, cell in cells.items()]
        entropy = -sum(share / sum(spread) * log(share / sum(spread)) for share in spread)
        focus = max(0, 1 - entropy / (fit["most_entropy"] or log(len(settled))))
        support = cells.total() / unit
        place = opening.find(f" {term} ") if kind < 2 else -1
        earliness = 50 / (place + 50) if place >= 0 else 0
        root = sqrt(focus)
        gates = [1, root, focus, focus * support / (support + 5), root * 5 / sqrt(count + 10), root * earliness]
        weight, pull = (sum(g * c for g, c in zip(gates, side[kind], strict=True)) for side in fit["coefficients"])
        for label in scores:
            evidence = log(1 + cells[label] * sqrt(smallness[label]) / (0.7 * unit))
            scores[label] += (weight * evidence + pull * size[label]) / sqrt(count)
    return scores


@pytest.mark.parametrize("tuned", [False, True])
def test_scores_follow_the_documented_formula(sql, tuned):
    sql.learn(TRAINING)
    fit = sql.value("SELECT to_jsonb(nbsql._default_fit())")
    if tuned:
        choose = Random(0)
        fit["coefficients"] = [[[choose.uniform(-1, 1) for _ in range(6)] for _ in range(5)] for _ in range(2)]
        fit |= {"prior_weight": 1.1, "most_entropy": 1.2, "offsets": {"c1": 0.4}}
        sql("SELECT nbsql._save_fit('default', %s)", json.dumps(fit))
    for text, _ in [*made_up_documents(12, classes=4, seed=5, words=40), ("thanks", ""), ("", ""), ("zzqx", "")]:
        assert sql.scores(text) == pytest.approx(reference_scores(text, fit), abs=1e-6)
