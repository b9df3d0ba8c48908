from tests.cli.support import write


def test_add_then_classify_prints_the_label_alone(cli):
    added = cli("add", "--label", "2", write("doc.txt", "government election law\n"))
    assert (added.stdout, added.stderr) == ("", "New model: default\nNew label: 2\nLabel '2': 1 added.\n")
    assert cli("classify", "doc.txt").stdout == "2\n"
    assert "1 corrected" in cli("add", "--label", "3", "--text", "government election law").stderr
    assert cli.json("status")["classes"] == {"3": 1}


def test_add_stops_on_a_label_in_another_letter_case(cli):
    cli("add", "--label", "spam", "--text", "one")
    assert "--allow-case-variants" in cli.error("add", "--label", "Spam", "--text", "two")


def test_an_import_says_what_it_read_and_did(cli):
    write("t.csv", "Text;Label\ngood film;pos\n;pos\nbad film;neg\nx;y;z;w\nfine film;pos\n")
    assert "t.csv, line 5" in (message := cli.error("import", "t.csv"))
    assert "Nothing was committed." in message
    assert "good film" in cli("import", "t.csv", "--skip-bad", "--dry-run").stdout
    summary = cli("import", "t.csv", "--skip-bad").stderr
    assert "Skipped t.csv, line 5" in summary
    assert "separated by semicolons" in summary
    assert "3 added, 1 skipped (no text), 1 skipped (malformed)." in summary
    assert cli.json("import", "-", stdin="text,label\ngood film,pos\n")["unchanged"] == 1


def test_a_label_for_every_row_is_pointed_out_with_the_way_back(cli):
    rows = "".join(f"some words {number},{number}.5\n" for number in range(60))
    said = cli("import", write("spend.csv", f"text,label\n{rows}"), "--source", "my file", "--model", "oops").stderr
    assert "`nbsql remove --source 'my file' --model oops`" in said
