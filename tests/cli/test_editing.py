from tests.cli.support import write


def test_dropping_a_class_or_a_model_needs_a_yes(cli, sql, trained):
    assert "--yes" in cli.error("remove", "--label", "1")
    assert "--yes" in cli.error("models", "drop", "default")
    assert len(sql.classes()) == 3
    cli("remove", "--label", "1", "--yes")
    assert "no document" in cli.error("remove", "--label", "1", "--yes")
    cli("models", "drop", "default", "--yes")
    assert cli.json("models", "list") == []


def test_removing_a_source_keeps_the_documents_that_another_lists(cli, sql):
    for name in ("january.csv", "february.csv"):
        cli("import", write(name, "text,label\ngood film,pos\nbad film,neg\n"))
    assert "Kept 2 documents" in cli("remove", "--source", "january.csv").stderr
    assert sql.classes() == {"pos": 1, "neg": 1}
    assert cli.json("remove", "--source", "february.csv") == {"removed": 2, "kept": 0}


def test_a_mistyped_source_is_answered_with_the_real_ones(cli):
    cli("import", write("january.csv", "text,label\ngood film,pos\n"))
    assert "january.csv" in cli.error("remove", "--source", "januray.csv")
