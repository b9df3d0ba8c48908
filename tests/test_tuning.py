import pytest

from nbsql import Classifier, NbsqlError, Settings
from tests.support import made_up_documents

DOCUMENTS = list(dict(made_up_documents(330, words=5, signal=0.4)).items())[:320]


def accuracy(nb, documents):
    predictions = nb.classify_many([text for text, _ in documents])
    return sum(p.label == label for p, (_, label) in zip(predictions, documents, strict=True)) / len(documents)


@pytest.mark.parametrize("prior", ["learned", "uniform"])
def test_the_figures_that_tuning_reports_are_those_of_sql_and_never_worse(nb, prior):
    nb.create(Settings(prior=prior))
    nb.add_many(DOCUMENTS, tune=False)
    before, tuning, after = nb.evaluate(), nb.tune(), nb.evaluate()
    assert (tuning.before.accuracy, tuning.after.accuracy) == pytest.approx((before.accuracy, after.accuracy))
    assert tuning.changed
    assert after.accuracy >= before.accuracy
    assert tuning.after.log_loss < tuning.before.log_loss
    again = nb.tune()
    assert again.before.log_loss == pytest.approx(tuning.after.log_loss, abs=1e-4)
    assert again.after.accuracy >= tuning.after.accuracy


def test_tuning_happens_by_itself_when_a_model_is_large_has_grown_or_has_new_classes(nb):
    assert nb.add_many(DOCUMENTS[:250]).tuning is None
    assert nb.add_many(DOCUMENTS[250:]).tuning.documents == 320
    assert nb.add("one more", "c0").tuning is None
    assert nb.add("thanks", "new").tuning is not None
    assert nb.add_many(made_up_documents(100, seed=2, words=5), tune=False).tuning is None
    assert "grown" in nb.status().reason_to_tune


def test_alpha_is_searched_only_when_asked(nb):
    nb.create(Settings(method="multinomial", alpha=500))
    assert nb.add_many(DOCUMENTS).tuning is None
    assert nb.status().settings.alpha == 500
    tuning = nb.tune()
    assert tuning.after.accuracy == pytest.approx(nb.evaluate().accuracy)
    assert tuning.after.accuracy > tuning.before.accuracy
    assert nb.status().settings.alpha == tuning.after.alpha != 500


def test_tuning_a_small_model_changes_no_label(nb):
    nb.add_many(DOCUMENTS[:30])
    texts = [text for text, _ in DOCUMENTS[30:130]]
    before = nb.classify_many(texts)
    nb.tune()
    assert [p.label for p in nb.classify_many(texts)] == [p.label for p in before]


def test_one_class_cannot_be_tuned(nb):
    nb.add("text", "only")
    with pytest.raises(NbsqlError, match="one class"):
        nb.tune()


def test_a_renamed_class_keeps_its_fit(nb):
    nb.add_many(DOCUMENTS)
    before = nb.classify("w1 w41").probabilities["c0"]
    nb.relabel("first", label="c0")
    assert nb.classify("w1 w41").probabilities["first"] == pytest.approx(before)
    assert nb.status().reason_to_tune is None


@pytest.mark.parametrize("tuned", [False, True])
def test_a_stray_label_does_not_take_over(url, tuned):
    test = made_up_documents(400, words=5, signal=0.4, seed=1)
    long_text = " ".join(f"rare{number}" for number in range(300))
    with Classifier(url) as nb:
        nb.add_many(DOCUMENTS, tune=tuned)
        before = accuracy(nb, test)
        for text in ("thanks", "", long_text):
            nb.add(text, "stray", tune=False)
            assert accuracy(nb, test) == pytest.approx(before, abs=0.015)
            assert text != long_text or nb.classify(long_text).label == "stray"
            nb.remove(label="stray")


def test_removing_a_good_share_of_the_documents_tunes_again(nb):
    nb.add_many(DOCUMENTS)
    assert nb.add_many(made_up_documents(400, words=5, signal=0.1, seed=2), source="noise").tuning
    tuning = nb.remove(source="noise").tuning
    assert tuning.after.log_loss < tuning.before.log_loss
    assert nb.status().tuned_documents == len(DOCUMENTS)


def test_removing_never_tunes_a_model_for_the_first_time(nb):
    nb.add_many(DOCUMENTS, tune=False)
    assert nb.remove(label="c0").tuning is None
