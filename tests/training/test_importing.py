import pytest

from nbsql import Classifier, NbsqlError, ReadOptions, limits
from nbsql.training import loading
from tests.support import made_up_documents

KEYED = ReadOptions(key_column="id")


@pytest.fixture
def table(tmp_path):
    def write(*rows, name="table.csv", header="text,label"):
        (tmp_path / name).write_text("\n".join([header, *rows]) + "\n")
        return tmp_path / name

    return write


def stored(sql):
    return sorted(sql("SELECT body, label FROM nbsql.documents"))


def test_every_row_counts_and_a_second_import_adds_nothing(nb, table):
    file = table("same,a", "same,a", "same,b", "other,b", ",b", "unlabelled,")
    first, second = nb.import_source(file), nb.import_source(file)
    assert (first.read, first.added, first.skipped) == (6, 4, {"no text": 1, "no label": 1})
    assert (first.new_model, first.new_labels) == (True, ["a", "b"])
    assert (second.added, second.unchanged, second.corrected, second.missing) == (0, 4, 0, 0)
    assert nb.status().classes == {"a": 2, "b": 2}


def test_add_and_import_know_the_same_text(nb, table):
    nb.add("known text", "a")
    assert nb.import_source(table("known text,a", "new text,b")).added == 1
    assert nb.add("new text", "b").unchanged == 1


def test_a_reimport_keeps_corrections_and_reports_an_edited_row(nb, sql, table):
    nb.import_source(table("first,a", "second,a", "third,a"))
    nb.relabel("b", texts=["first"])
    file = table("first,a", "second edited,a", "third,c")
    report = nb.import_source(file)
    assert (report.added, report.corrected, report.missing, report.missing_examples) == (1, 1, 1, [("a", "second")])
    assert nb.import_source(file, sync=True).removed == 1
    assert stored(sql) == [("first", "b"), ("second edited", "a"), ("third", "c")]


def test_a_file_of_corrections_stands_when_the_original_or_a_copy_comes_again(nb, sql, table):
    original = table("text,a")
    nb.import_source(original)
    assert nb.import_source(table("text,b", name="corrections.csv")).corrected == 1
    nb.import_source(original)
    nb.import_source(table("text,a", name="copy.csv"))
    assert stored(sql) == [("text", "b")]


def test_removing_a_source_takes_back_the_labels_that_only_it_gave(nb, sql, table):
    original = table("one,a", "two,a", "three,a")
    nb.import_source(original)
    nb.import_source(wrong := table("one,wrong", "two,wrong", "three,a", name="wrong.csv"))
    nb.relabel("by hand", texts=["two"])
    assert nb.sources() == sorted(map(str, [original, wrong]))
    assert nb.remove(source=str(wrong)).kept == 3
    assert stored(sql) == [("one", "a"), ("three", "a"), ("two", "by hand")]


def test_a_label_that_a_correction_keeps_out_is_not_announced(nb, table):
    nb.import_source(original := table("text,a"))
    nb.relabel("b", label="a")
    assert nb.import_source(original).new_labels == []


def test_sync_keeps_what_another_source_lists_or_was_added_by_hand(nb, sql, table):
    nb.add("by hand", "a")
    nb.import_source(table("shared,a", "by hand,a", "own,a", "stays,a"))
    other = table("shared,a", name="other.csv")
    nb.import_source(other)
    assert nb.import_source(table("stays,a"), sync=True).removed == 1
    assert stored(sql) == [("by hand", "a"), ("shared", "a"), ("stays", "a")]
    assert nb.remove(source=str(other)).removed == 1


def test_sync_does_not_take_a_malformed_row_for_a_deleted_one(nb, table):
    nb.import_source(table("one,a", "two,b", "three,b"))
    with pytest.raises(NbsqlError, match=r"line 3.*removed nothing"):
        nb.import_source(table("one,a", "two,b,extra,cells", "three,b"), ReadOptions(skip_bad=True), sync=True)
    assert nb.status().documents == 3


def test_keys_with_one_text_both_count_and_are_updated(nb, sql, table):
    header = "id,text,label"
    nb.import_source(table("1,same,a", "2,same,a", header=header), KEYED)
    report = nb.import_source(table("1,same,a", "2,changed,b", "1,same,a", header=header), KEYED)
    assert (report.unchanged, report.updated, report.skipped) == (1, 1, {"a repeat of the row with its key": 1})
    assert stored(sql) == [("changed", "b"), ("same", "a")]


def test_a_key_that_another_source_or_row_holds_is_refused(nb, sql, table):
    header = "id,text,label"
    nb.import_source(table("1,january,a", name="january.csv", header=header), KEYED)
    february = table("1,february,a", name="february.csv", header=header)
    with pytest.raises(NbsqlError, match=r"february.csv, line 2.*january.csv.*--replace"):
        nb.import_source(february, KEYED)
    assert nb.import_source(february, KEYED, replace=True).updated == 1
    with pytest.raises(NbsqlError, match="line 3: an earlier row has the key '7'"):
        nb.import_source(table("7,one,a", "7,two,a", header=header), KEYED)
    assert stored(sql) == [("february", "a")]


def test_labels_that_differ_only_in_case_stop_an_import(nb, table):
    file = table("one,Spam", "two,spam")
    with pytest.raises(NbsqlError, match=r"line 3.*letter case.*--allow-case-variants"):
        nb.import_source(file)
    assert nb.models() == []
    assert nb.import_source(file, allow_case_variants=True).added == 2
    assert nb.import_source(file).unchanged == 2


def test_too_many_classes_are_refused_before_anything_is_learned(nb, table):
    rows = ["text,usual"] * 1000 + [f"text,label{number}" for number in range(limits.CLASSES)]
    with pytest.raises(NbsqlError, match="5,000 different labels"):
        nb.import_source(table(*rows))
    assert nb.models() == []


def test_a_dry_run_counts_and_changes_nothing(new_database, table):
    with Classifier(new_database()) as nb:
        assert nb.import_source(table("one,a", "two,b"), dry_run=True).added == 2
        assert nb.models() == []
        nb.add("one", "b")
        report = nb.import_source(table("one,a", "two,b"), dry_run=True)
        assert (report.added, report.corrected, nb.status().classes) == (1, 1, {"b": 1})


def test_a_file_with_nothing_to_learn_is_an_error(nb, table):
    with pytest.raises(NbsqlError, match="nothing to learn"):
        nb.import_source(table())


@pytest.mark.parametrize("model_is_new", [True, False])
def test_a_stopped_import_says_what_it_committed_and_resumes(nb, sql, table, monkeypatch, model_is_new):
    monkeypatch.setattr(loading, "MOST_PER_ROUND", 40_000)
    documents = made_up_documents(1200, words=4)
    rows = [",".join(document) for document in documents]
    if not model_is_new:
        nb.add(*documents[0])
    with pytest.raises(NbsqlError, match="line 1102") as refusal:
        nb.import_source(table(*rows[:1100], "too,many,cells,here", *rows[1100:]), tune=False)
    committed = nb.status().documents
    assert refusal.value.__notes__[0].startswith(f"{committed - (not model_is_new):,} documents were committed")
    assert sql.value("SELECT count(*) FROM nbsql._pending") == 0

    assert nb.import_source(table(*rows), tune=False).added == 1200 - committed
    sql.learn(documents, "one statement")
    assert sql.term_counts() == sql.term_counts("one statement")
    assert (nb.verify(), sql.value("SELECT count(*) FROM nbsql._pending")) == ([], 0)
