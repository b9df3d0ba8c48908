from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy

from nbsql import Classifier, NbsqlError, Prediction
from nbsql.errors import UnknownModelError, UntrainedModelError
from tests.support import THREE_TOPICS, made_up_documents


def test_the_first_write_installs_the_schema(new_database):
    with Classifier(new_database()) as nb:
        assert (nb.status().documents, nb.models()) == (0, [])
        with pytest.raises(UntrainedModelError):
            nb.classify("text")
        nb.add("government election law", label="2")
        nb.add_many([("market finance trade", "3")])
        prediction = nb.classify("a new election law")
    assert prediction.label == "2"
    assert prediction.probabilities == {"2": prediction.probability, "3": pytest.approx(1 - prediction.probability)}


def test_an_unknown_model_is_told_from_an_empty_one(url):
    with Classifier(url, "typo") as nb:
        with pytest.raises(UnknownModelError):
            nb.classify("text")
        nb.create()
        with pytest.raises(UntrainedModelError):
            nb.classify_many(["text"])


def test_a_batch_keeps_its_order_through_empty_input(nb):
    nb.add_many([("good", "pos"), ("bad", "neg"), ("awful", "neg")])
    good, empty, null, marks, unknown = nb.classify_many(["good", "", None, "!!!", "zzqx"])
    assert (good.label, null) == ("pos", Prediction(None))
    assert good.known_terms > 0
    assert empty == marks == unknown
    assert (empty.label, empty.known_terms) == ("neg", 0)


def test_a_batch_over_several_connections_gives_the_answers_of_sql(nb, sql):
    sql.learn(made_up_documents(60))
    texts = [text for text, _ in made_up_documents(300, seed=1)]
    predictions = nb.classify_many(iter(texts), min_probability=0.6)
    expected = sql("SELECT nbsql.classify(unnest(%s::text[]), min_probability => 0.6)", texts)
    assert [(prediction.label,) for prediction in predictions] == expected
    assert predictions[-1].probabilities == pytest.approx(sql.probabilities(texts[-1]))


def test_nul_and_lone_surrogates_separate_words(nb):
    nb.add("one\0two \ud800", "a")
    assert nb.tokens("one\0two") == ["one", "two"]
    assert nb.classify("two\0\ud800").known_terms > 0


def test_the_same_text_again_changes_nothing_or_corrects_the_label(nb):
    assert nb.add("cheap pills", "ham").added == 1
    assert nb.add("cheap pills\n", "ham").unchanged == 1
    assert nb.add("cheap pills", "spam").corrected == 1
    assert nb.status().classes == {"spam": 1}


def test_a_key_names_a_document_whatever_its_text(nb, sql):
    nb.add("first", "a", key="17")
    assert nb.add("second", "b", key="17").updated == 1
    assert sql.term_counts() == {("second", "b"): 1}


def test_repeats_given_together_all_count_once(nb):
    for _ in range(2):
        nb.add_many([("same", "a"), ("same", "a"), ("same", "b")])
    assert nb.status().classes == {"a": 2, "b": 1}
    assert nb.add("same", "c").corrected == 3
    assert nb.status().classes == {"c": 3}


@pytest.mark.parametrize("ending", ["commit", "rollback"])
@pytest.mark.parametrize("kind", ["sqlalchemy", "psycopg"])
def test_a_connections_transaction_is_joined(url, sql, kind, ending):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.connect() if kind == "sqlalchemy" else psycopg.connect(url) as connection:
        nb = Classifier(connection)
        nb.add_many(THREE_TOPICS)
        with pytest.raises(NbsqlError):
            nb.add("text", "x" * 1000)
        assert (nb.classify("election").label, sql.classes()) == ("2", {})
        getattr(connection, ending)()
    assert len(sql.classes()) == (3 if ending == "commit" else 0)


def test_an_engine_is_used_and_left_as_it_was(url, sql):
    engine = sqlalchemy.create_engine(url, isolation_level="SERIALIZABLE")
    with Classifier(engine) as nb:
        nb.add_many(THREE_TOPICS)
        nb.rebuild()
        assert nb.classify("election").label == "2"
    assert (len(sql.classes()), engine.pool.checkedout()) == (3, 0)
    engine.dispose()


def test_threads_can_share_a_classifier(nb):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda document: nb.add(*document), made_up_documents(40)))
    assert (nb.status().documents, nb.verify()) == (40, [])


def test_an_explanation_adds_up_to_the_winners_lead(nb, sql):
    nb.add_many(THREE_TOPICS)
    found, scores = nb.explain("election law market"), sql.scores("election law market")
    assert (found.label, found.runner_up) == ("2", "3")
    assert found.terms["election"] > 0 > found.terms["market"]
    assert sum(found.by_word().values()) == pytest.approx(scores["2"] - scores["3"])


def test_arguments_of_the_wrong_type_are_refused(nb):
    nb.add("text", "label")
    for call, argument in [(nb.add_many, ["ab"]), (nb.classify, ["a"]), (nb.classify_many, [float("nan")])]:
        with pytest.raises(TypeError, match=r"not (str|list|float)"):
            call(argument)
