import csv
from pathlib import Path

from tests.cli.support import write


def test_several_files_stdin_json_and_abstaining(cli, trained):
    assert cli("classify", write("a.txt", "theorem"), write("b.txt", "trade")).stdout == "a.txt\t1\nb.txt\t3\n"
    found = cli.json("classify", stdin="election")
    assert (found["label"], list(found["probabilities"])) == ("2", ["2", "1", "3"])
    assert cli("classify", "--text", "zzqx", "--min-probability", "0.9").stdout == "\n"


def test_a_batch_gives_a_line_or_a_row_for_each_row(cli, trained):
    write("in.csv", "id,text\n1,=election law\n2,\n3,market trade\n")
    assert cli("classify", "--batch", "in.csv").stdout == "2\n1\n3\n"
    assert "1 row had no text" in cli("classify", "--batch", "in.csv", "--output", "out.csv").stderr
    rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["text"], row["predicted_label"]) for row in rows] == [
        ("'=election law", "2"),
        ("", "1"),
        ("market trade", "3"),
    ]
    assert "input" in cli.error("classify", "--batch", "in.csv", "--output", "in.csv")
    write("all.list", write("a.txt", "trade") + "\n")
    assert cli("classify", "--batch", "all.list").stdout == "a.txt 3\n"
