import pytest

from nbsql import NbsqlError


def test_renaming_and_merging_classes_moves_their_evidence(nb, sql):
    nb.add_many([("bread milk", "Food"), ("latte", "Cafe"), ("train ticket", "Travel")])
    assert (nb.relabel("Groceries", label="Food"), nb.relabel("Groceries", label="Cafe")) == (1, 1)
    assert list(nb.classify("latte").probabilities) == ["Groceries", "Travel"]
    assert (sql.term_counts()["latte", "Groceries"], nb.verify()) == (1, [])


def test_documents_are_removed_by_text_key_label_or_source(nb, sql):
    sql.learn([("inserted by SQL\n", "a")])
    nb.add("keyed", "a", key="k")
    nb.add_many([("one", "b"), ("two", "c")], source="batch")
    nb.add("three", "b")
    assert nb.remove(texts=["inserted by SQL"]).removed == 1
    assert [nb.remove(keys=["k"]).removed, nb.remove(keys=["k"]).removed] == [1, 0]
    assert nb.remove(label="b", source="batch").removed == 1
    assert (nb.status().classes, nb.verify()) == ({"b": 1, "c": 1}, [])


def test_selecting_nothing_never_means_everything(nb):
    nb.add("text", "a")
    with pytest.raises(NbsqlError, match="Say which"):
        nb.remove(keys=[])
    assert nb.remove(source="").removed == nb.remove(label="").removed == 0
    assert nb.status().documents == 1
