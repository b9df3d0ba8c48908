import json
from html.parser import HTMLParser

import pytest
from sklearn import metrics

from nbsql import Settings
from nbsql.evaluation.leave_one_out import all_copies, verdicts
from nbsql.evaluation.metrics import Tally
from tests.support import made_up_documents


def save(path, documents):
    path.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in documents))
    return path


def test_the_figures_are_scikit_learns(nb, tmp_path):
    training, test = made_up_documents(90), made_up_documents(80, classes=4, seed=1)
    test += training[:3]
    nb.add_many(training)
    report = nb.evaluate(save(tmp_path / "test.jsonl", test))
    truth = [label for _, label in test]
    answers = [prediction.label for prediction in nb.classify_many([text for text, _ in test])]

    assert (report.documents, report.accuracy) == (83, pytest.approx(metrics.accuracy_score(truth, answers)))
    assert report.macro_f1 == pytest.approx(metrics.f1_score(truth, answers, average="macro"))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, answers, average=None, zero_division=0)
    assert [(c.precision, c.recall, c.f1) for c in report.classes.values()] == [
        pytest.approx(row) for row in zip(precision, recall, f1, strict=True)
    ]
    matrix = [[report.confusion[a].get(b, 0) for b in report.classes] for a in report.classes]
    assert matrix == metrics.confusion_matrix(truth, answers).tolist()
    assert report.baseline == truth.count("c0") / 83
    assert (report.also_in_training, report.unseen_labels) == (3, {"c3": truth.count("c3")})
    assert nb.status().documents == 90


def test_calibration_and_coverage_by_hand():
    tally = Tally()
    for predicted, probability in [("a", 1.0), ("b", 0.96), ("a", 0.55), ("a", 0.55)]:
        tally.add("a", predicted, probability, "somewhere")
    report = tally.report("m", None, {"a": 1})
    assert report.ece == pytest.approx((abs(1 - 1.96) + abs(2 - 1.1)) / 4)
    assert [(c.coverage, c.accuracy) for c in report.coverage if c.min_probability in (0.5, 0.9)] == [
        (1, 0.75),
        (0.5, 0.5),
    ]


@pytest.mark.parametrize("method", ["multinomial", "complement", "presence"])
def test_leave_one_out_equals_really_deleting_a_document_and_its_copies(nb, sql, method):
    nb.create(Settings(method=method))
    documents = made_up_documents(20)
    nb.add_many([*documents, (documents[0][0], "c2"), ("a class of one", "lone")])
    found = list(verdicts(nb._model, all_copies(nb._model, page_size=7)))
    assert len(found) == 22
    for verdict in found:
        body = sql.value("SELECT body FROM nbsql.documents WHERE key = %s", verdict.key)
        with sql.connection.transaction(force_rollback=True):
            sql("DELETE FROM nbsql.documents WHERE body = %s", body)
            label, probability = next(iter(sql.probabilities(body).items()))
        assert (verdict.predicted, verdict.probability) == (label, pytest.approx(probability))


def test_leave_one_out_does_not_let_copies_give_each_other_away(nb):
    nb.add_many([(chr(0x4E00 + number), "ab"[number % 2]) for number in range(20)] * 2)
    report = nb.evaluate()
    assert (report.documents, report.accuracy, report.source) == (40, 0.5, None)


def test_audit_puts_the_wrong_labels_first(nb, sql):
    documents = made_up_documents(150, classes=2, signal=0.8)
    flipped = dict(documents[:5])
    nb.add_many((text, {"c0": "c1", "c1": "c0"}[label] if text in flipped else label) for text, label in documents)
    suspects = nb.audit(5)
    assert {suspect.text: suspect.suggested for suspect in suspects} == flipped
    assert nb.relabel(suspects[0].suggested, keys=[suspects[0].key]) == 1


def test_the_page_needs_no_other_file_and_keeps_markup_as_text(nb, tmp_path):
    evil = '"><script src=x></script><img src=x>'
    nb.add_many([("good words", "fine"), (f"{evil} words", evil)])
    page = nb.html_report(nb.evaluate(save(tmp_path / "test.jsonl", [(f"good {evil}", "fine"), ("good", evil)])))
    tags, attributes, text = set(), set(), []

    class Reader(HTMLParser):
        handle_data = text.append

        def handle_starttag(self, tag, pairs):
            tags.add(tag)
            attributes.update(name for name, _ in pairs)

    Reader().feed(page)
    assert not tags & {"script", "img", "link"}
    assert not attributes & {"src", "href"}
    assert {evil, f"good {evil}", "good words", "Reliability", "Coverage"} <= set(text)
