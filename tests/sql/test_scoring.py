import math
from collections import Counter

import psycopg
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import ComplementNB, MultinomialNB

from tests.support import METHODS, THREE_TOPICS, made_up_documents

TRAINING, TEXTS = made_up_documents(120, classes=4), [text for text, _ in made_up_documents(15, classes=5, seed=1)]


@pytest.fixture(params=METHODS)
def method(request, sql):
    sql("SELECT nbsql.create_model('default', %s)", request.param)
    return request.param


def test_three_documents_are_enough(sql, method):
    sql.learn(THREE_TOPICS)
    expected = {
        "equation theorem": "1",
        "government law election": "2",
        "market finance business": "3",
        "geometry unknownword": "1",
        "": "1",
        "Market! " * 5000: "3",
        "17\nA title\nThe election and the law": "2",
    }
    assert {text: sql.value("SELECT nbsql.classify(%s)", text) for text in expected} == expected


@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ("method => 'multinomial'", MultinomialNB()),
        ("method => 'multinomial', alpha => 0.06, prior => 'uniform'", MultinomialNB(alpha=0.06, fit_prior=False)),
        ("method => 'complement'", ComplementNB()),
        ("method => 'complement', alpha => 0.3", ComplementNB(alpha=0.3)),
    ],
)
def test_probabilities_and_scores_equal_scikit_learns(sql, settings, peer):
    sql(f"SELECT nbsql.create_model('default', {settings})")
    sql.learn(TRAINING)
    words = CountVectorizer(analyzer=lambda text: sql.value("SELECT nbsql.tokens(%s)", text))
    peer.fit(words.fit_transform([text for text, _ in TRAINING]), [label for _, label in TRAINING])
    for text in [*TEXTS, ""]:
        row = words.transform([text])
        for ours, theirs in [(sql.probabilities, peer.predict_proba), (sql.scores, peer.predict_joint_log_proba)]:
            assert ours(text) == pytest.approx(dict(zip(peer.classes_, theirs(row)[0], strict=True)), abs=1e-9)


def test_unseen_words_can_be_smoothed_as_in_the_textbook(sql):
    sql("SELECT nbsql.create_model('default', token_pattern => '[a-z]+', unseen => 'smooth')")
    sql.learn([("a a b", "x"), ("c", "y"), ("c", "y")])
    x = math.log(1 / 3) + math.log(3 / 6) + 2 * math.log(1 / 6)
    y = math.log(2 / 3) + 3 * math.log(1 / 5)
    assert sql.scores("a new new 7") == pytest.approx({"x": x, "y": y})


def test_presence_counts_documents(sql):
    sql("SELECT nbsql.create_model('default', 'presence')")
    sql.learn([("a a b", "x"), ("a", "x"), ("b", "y")])
    x = math.log(2 / 3) + math.log(2.06 / 2.12) + math.log(1.06 / 2.12)
    y = math.log(1 / 3) + math.log(0.06 / 1.12) + math.log(1.06 / 1.12)
    assert sql.scores("a a b new") == pytest.approx({"x": x, "y": y})


def test_contributions_add_up_to_the_scores(sql, method):
    sql.learn(TRAINING)
    rows = sql("SELECT * FROM nbsql.explain(%s)", TEXTS[0])
    sums = Counter()
    for label, _, contribution in rows:
        sums[label] += contribution
    assert dict(sums) == pytest.approx(sql.scores(TEXTS[0]), abs=1e-9)
    assert sorted(label for label, term, _ in rows if term is None) == ["c0", "c1", "c2", "c3"]


def test_a_very_sure_text_does_not_underflow(sql, method):
    sql.learn([("good", "pos"), ("bad", "neg")])
    probabilities = sql.probabilities("good " * 5000)
    assert list(probabilities) == ["pos", "neg"]
    assert sum(probabilities.values()) == pytest.approx(1)


def test_ties_go_to_the_label_that_is_first_in_byte_order(sql, method):
    sql.learn([("same words", label) for label in ("b", "é", "a", "Z")])
    assert list(sql.scores("same words")) == ["Z", "a", "b", "é"]


def test_a_lone_class_is_certain_and_one_without_terms_has_a_score(sql, method):
    sql.learn([("", "empty")])
    assert sql.probabilities("anything") == {"empty": 1}
    sql.learn([("some words", "full")])
    assert all(map(math.isfinite, sql.scores("some words").values()))


def test_there_is_no_label_for_null_for_no_documents_or_under_the_minimum(sql):
    assert sql.value("SELECT nbsql.classify('text')") is None
    sql.learn(THREE_TOPICS)
    assert sql("SELECT nbsql.classify(NULL), nbsql.classify('', min_probability => 0.5)") == [(None, None)]
    assert sql("SELECT * FROM nbsql.scores(NULL)") == []


def test_an_unknown_model_has_its_own_error_code(sql):
    for function in ("classify", "scores", "explain", "tokens"):
        with pytest.raises(psycopg.Error, match='model "typo" does not exist') as refusal:
            sql(f"SELECT nbsql.{function}('text', model => 'typo')")
        assert refusal.value.sqlstate == "NB001"


def test_a_uniform_prior_does_not_favour_the_large_class(sql):
    documents = [("common words", "large")] * 600 + [("common words", label) for label in "abcd"] * 100
    for prior in ("learned", "uniform"):
        sql("SELECT nbsql.create_model(%s, 'multinomial', prior => %s)", prior, prior)
        sql.learn(documents, prior)
    assert sql.probabilities("common words", "learned")["large"] == pytest.approx(0.6)
    assert sql.probabilities("common words", "uniform")["large"] == pytest.approx(0.2)
    assert sql.value("SELECT nbsql.classify('common words', 'uniform', 0.5)") is None


def test_a_table_is_classified_by_parallel_workers(sql):
    sql.learn(TRAINING)
    sql("CREATE TABLE inbox WITH (parallel_workers = 2) AS SELECT unnest(%s::text[]) AS body", TEXTS * 20)
    sql("ANALYZE inbox; SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off")
    assert "Gather" in sql("EXPLAIN SELECT nbsql.classify(body) FROM inbox")[0][0]
    found = dict(sql("SELECT body, nbsql.classify(body) FROM inbox"))
    assert found == {text: next(iter(sql.scores(text))) for text in TEXTS}
