import unicodedata

import psycopg
import pytest
from psycopg import errors

from nbsql import limits
from nbsql.database.database import Database


def tokens(sql, text, **settings):
    named = "".join(f", {name} => %s" for name in settings)
    sql(f"SELECT nbsql.create_model('m'{named})", *settings.values())
    return sql.value("SELECT nbsql.tokens(%s, 'm')", text)


SCRIPTS = {
    "It's 5% off, $3 & more!?": "it s 5 % off $ 3 more ! ?",
    "Grüße aus KÖLN, 5 €": "grüße aus köln 5 €",
    "Привет, МИР": "привет мир",
    "भारत की राजधानी": "भारत की राजधानी",
    "我爱abc北京。": "我 爱 abc 北 京",
    "مَرْحَبًا، بالعالم؟": "مَرْحَبًا بالعالم",
    "ｶﾀ ひら ＡＢＣ ﬁne": "カ タ ひ ら abc fine",
    "ไทย": "ไ ท ย",
    "İSTANBUL ΟΔΟΣ οδος": "istanbul οδοσ οδοσ",
    "cafe\u0301 ok🙂🙂 snake_case\u00a0x": "café ok 🙂 🙂 snake case x",
    "a" * 40 + " " + "b" * 41 + " " + "é" * 41: "a" * 40,
    "": "",
}


def test_every_script_has_the_same_tokens_in_a_c_and_a_utf8_locale(sql, connect, new_database):
    other = new_database("TEMPLATE template0 LOCALE 'C.UTF-8'")
    database = Database(other)
    database.install()
    database.close()
    for connection in (sql, connect(other)):
        found = {text: " ".join(connection.value("SELECT nbsql.tokens(%s)", text)) for text in SCRIPTS}
        assert found == SCRIPTS


def test_the_spelled_out_ranges_agree_with_unicode(sql):
    """Every letter, mark and number is kept, and no punctuation, space or control character but the chosen few."""
    stable = [c for c in map(chr, range(1, 0x20000)) if unicodedata.is_normalized("NFKC", c)]
    kept = [c for c in stable if unicodedata.category(c)[0] in "LMN"]
    dropped = [c for c in stable if unicodedata.category(c) in ("Po", "Ps", "Pe", "Pc", "Zs", "Zl", "Cc", "Cf")]
    sql("SELECT nbsql.create_model('m', keep_case => true)")
    assert sql.value("SELECT nbsql.tokens(%s, 'm')", " ".join(kept)) == kept
    assert set(sql.value("SELECT nbsql.tokens(%s, 'm')", " ".join(dropped))) == set("!?%〽๏๚๛\U00016fe2")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"keep_case": True}, ["The", "Dogs", "were", "running", "2", "km"]),
        ({"stem": "english"}, ["the", "dog", "were", "run", "2", "km"]),
        ({"stopwords": "english"}, ["dogs", "running", "2", "km"]),
        ({"stem": "English", "stopwords": "english"}, ["dog", "run", "2", "km"]),
        ({"token_pattern": "[a-z]+"}, ["the", "dogs", "were", "running", "km"]),
        ({"token_pattern": r"(?i)(d|w)\w+", "keep_case": True}, ["Dogs", "were"]),
        ({"token_pattern": r"\d+ km"}, ["2_km"]),
    ],
)
def test_settings_change_the_tokens(sql, settings, expected):
    assert tokens(sql, "The Dogs were running 2 km.", **settings) == expected


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"token_pattern": "("}, "invalid regular expression"),
        ({"token_pattern": r"\b\w+\b"}, r"write \\y"),
        ({"stem": "klingon"}, "choose from .*english"),
        ({"stopwords": "klingon"}, "choose from .*english"),
        ({"stem": "english", "keep_case": True}, "keep_case"),
        ({"method": "bayes"}, "method must be"),
        ({"alpha": 0.0}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"ngrams": 9}, "ngrams"),
        ({"method": "weighted", "unseen": "smooth"}, "multinomial"),
    ],
)
def test_settings_that_cannot_work_are_refused(sql, settings, cause):
    with pytest.raises(psycopg.Error, match=cause) as refusal:
        tokens(sql, "", **settings)
    assert refusal.value.sqlstate == "NB003"


def test_phrases_run_up_to_the_ngrams_setting(sql):
    sql("SELECT nbsql.create_model('m', method => 'multinomial', ngrams => 3)")
    sql.learn([("a b a b", "x")], "m")
    counts = {term: count for (term, _), count in sql.term_counts("m").items()}
    assert counts == {"a": 2, "b": 2, "a b": 2, "b a": 1, "a b a": 1, "b a b": 1}


def test_thai_gets_runs_of_up_to_four_letters(sql):
    sql.learn([("กขคงจ", "x")])
    assert {term for term, _ in sql.term_counts() if len(term) > 3} == {"ก ข ค", "ข ค ง", "ค ง จ", "ก ข ค ง", "ข ค ง จ"}


@pytest.mark.parametrize("pattern", [None, r"\S+"])
def test_odd_documents_never_break_a_write(sql, pattern):
    sql("SELECT nbsql.create_model('default', token_pattern => %s)", pattern)
    odd = ["", " \n", "x" * 10_000, "é" * 10_000, "\x01\x03a \x04^ \uffff", "ﷺ" * 1000, "many more words " * 330_000]
    sql.learn([(text, "odd") for text in odd])
    assert sql.classes() == {"odd": len(odd)}
    sql("DELETE FROM nbsql.documents")
    assert sql.value("SELECT count(*) FROM nbsql._terms") == 0


@pytest.mark.parametrize(("column", "size"), [("body", 2**24 + 1), ("label", 501), ("key", 2001), ("label", 0)])
def test_input_past_a_limit_has_its_own_error_code(sql, column, size):
    values = {"body": "b", "label": "l", "key": "k"} | {column: "x" * size}
    with pytest.raises(psycopg.Error, match=column) as refusal:
        sql("INSERT INTO nbsql.documents (body, label, key) VALUES (%s, %s, %s)", *values.values())
    assert refusal.value.sqlstate == "NB004"


def test_the_readers_limits_are_the_databases(sql):
    found = sql("SELECT nbsql._limit(unnest('{body, label, key, classes}'::text[]))")
    assert found == [(limits.DOCUMENT_BYTES,), (limits.LABEL_BYTES,), (limits.KEY_BYTES,), (limits.CLASSES,)]


def test_a_column_whose_collation_ignores_accents_is_read_like_any_other(sql):
    if not sql("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"):
        pytest.skip("this server has no ICU")
    sql("""CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
           CREATE TABLE t (body text COLLATE loose); INSERT INTO t VALUES ('país río')""")
    sql.learn([("país río", "accents"), ("pais rio", "plain")])
    assert sql("SELECT nbsql.tokens(body), nbsql.classify(body) FROM t") == [(["país", "río"], "accents")]
    assert sql("SELECT e.* FROM t, nbsql.explain(body) e") == sql("SELECT * FROM nbsql.explain('país río')")


def test_a_session_without_standard_strings_trains_and_classifies(sql):
    sql("SET standard_conforming_strings = off")
    sql.learn([("你好 world", "a")])
    assert sql("SELECT nbsql.tokens('你好'), nbsql.classify('world')") == [(["你", "好"], "a")]


def test_a_back_reference_is_refused_because_it_would_mean_another_group(sql):
    with pytest.raises(errors.DatabaseError, match="back references"):
        sql("SELECT nbsql.create_model('m', token_pattern => %s)", r"(\w)(\w)\2")
