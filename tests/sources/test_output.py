"""Writing a batch's rows with their predictions."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest
from python_calamine import load_workbook

from nbsql.errors import SourceError
from nbsql.sources import open_output, open_source

type Save = Callable[..., Path]

TABLE = 'id,text\n007,=1+1\n,\n-3,"two\nlines"\n'


def predict(path: Path, name: str) -> Path:
    target = path.parent / name
    with open_source(path, labelled=False) as source, open_output(target, source) as output:
        for record in source:
            output.write(record, *(("a", 0.75) if record.text else (None, None)))
    return target


def test_csv(save: Save) -> None:
    written = predict(save("in.csv", TABLE), "out.csv").read_bytes()
    assert written == b'id,text,predicted_label,probability\r\n007,\'=1+1,a,0.75\r\n,,,\r\n-3,"two\nlines",a,0.75\r\n'


def test_xlsx(save: Save) -> None:
    with load_workbook(predict(save("in.csv", TABLE), "out.XLSX")) as book:
        assert book.get_sheet_by_index(0, load_merged_cells=False).to_python() == [
            ["id", "text", "predicted_label", "probability"],
            ["007", "=1+1", "a", 0.75],
            ["", "", "", ""],
            ["-3", "two\nlines", "a", 0.75],
        ]


def test_json_lines_keep_their_types_and_an_earlier_prediction(save: Save) -> None:
    row = {"id": 7, "text": "café", "tags": ["x"], "seen": None}
    written = predict(save("in.jsonl", json.dumps(row | {"probability": 0.5})), "out.jsonl").read_bytes()
    assert json.loads(written) == row | {"input_probability": 0.5, "predicted_label": "a", "probability": 0.75}


def test_a_key_that_first_appears_late_is_not_dropped(save: Save) -> None:
    path = save("in.jsonl", '{"text": "x"}\n' * 1500 + '{"text": "x", "note": "late"}\n')
    assert json.loads(predict(path, "out.jsonl").read_bytes().splitlines()[-1])["note"] == "late"
    with pytest.raises(SourceError, match=r"line 1501 .* write a \.jsonl file"):
        predict(path, "out.csv")


def test_labels(save: Save) -> None:
    save("docs/1.txt", "words")
    assert predict(save("in.list", "./docs/1.txt\n"), "out.labels").read_text() == "./docs/1.txt a\n"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_never_over_the_input(save: Save, link: Callable[[Path, Path], None]) -> None:
    path = save("in.csv", TABLE)
    link(path.with_name("link.csv"), path)
    for name in ("in.csv", "link.csv"):
        with pytest.raises(SourceError, match="would change the input"):
            predict(path, name)
    assert path.read_text() == TABLE


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.csv", TABLE + "1,2,3\n", "line 6: has 3 cells"),
        ("out.xlsx", TABLE + "1," + "x" * 40_000, "line 6 .* 32,767 characters"),
        ("out.labels", TABLE, "the input has none"),
        ("out.doc", TABLE, "end the name with one of .csv"),
    ],
    ids=["bad row", "long cell", "no paths", "unknown format"],
)
def test_a_failure_leaves_the_old_output(save: Save, tmp_path: Path, name: str, content: str, message: str) -> None:
    old = save(name, "old")
    with pytest.raises(SourceError, match=message):
        predict(save("in.csv", content), name)
    assert old.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", name]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.jsonl"])
def test_output_reads_back_as_it_was(save: Save, read: Callable[..., object], name: str) -> None:
    texts = [
        "=1+1",
        "@ann hello",
        "- a list",
        "'=kept",
        "'tis true",
        "-3",
        "'-3",
        "\n=later",
        "<r>_x000D_</r>",
        'a "quote"\there',
    ]
    rows = [(text, ["+ve", "-ve"][number % 2]) for number, text in enumerate(texts)]
    path = save("in.json", json.dumps([{"text": text, "label": label} for text, label in rows]))
    assert read(predict(path, name)) == rows
