"""JSON, Parquet and fastText lines."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from nbsql.errors import SourceError
from nbsql.sources import open_source
from nbsql.sources.streams import CHUNK_BYTES
from nbsql.sources.tables import json_values

type Save = Callable[..., Path]
type Read = Callable[..., list[tuple[str, str | None]]]

ROWS = [("one line\u2028and\x85more", "2"), ("a café 😀 nearby", "007"), ("the third text", "2")]
OBJECTS = [{"text": text, "label": 2 if label == "2" else label} for text, label in ROWS]
JSON_FORMS = {
    "lines": "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in OBJECTS),
    "lines with gaps": "\r\n \r\n".join(map(json.dumps, OBJECTS)),
    "array": json.dumps(OBJECTS),
    "indented array": json.dumps(OBJECTS, indent=2),
    "indented objects": "\n".join(json.dumps(item, indent=2) for item in OBJECTS),
    "wrapped": json.dumps({"count": 3, "data": OBJECTS}),
    "nested": json.dumps([{"data": {"text": text}, "label": [label]} for text, label in ROWS]),
    "columns": json.dumps({key: [item[key] for item in OBJECTS] for key in ("text", "label")}),
    "pandas": json.dumps({key: dict(enumerate(item[key] for item in OBJECTS)) for key in ("text", "label")}),
    "pairs": json.dumps(ROWS),
    "keys in any case": json.dumps([OBJECTS[0], {"Label": "007", "TEXT": ROWS[1][0]}, OBJECTS[2] | {"label": 2.0}]),
}


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t"])
@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_in_any_form(save: Save, read: Read, form: str, name: str) -> None:
    assert read(save(name, JSON_FORMS[form])) == ROWS


def test_an_array_longer_than_the_window(save: Save, read: Read) -> None:
    rows = [("é" * (CHUNK_BYTES * 3), "a")] + [(f"text {number}", str(number % 7)) for number in range(20_000)]
    assert read(save("t.json", json.dumps([{"text": text, "label": label} for text, label in rows]))) == rows


def test_json_gaps_and_half_characters(save: Save, read: Read) -> None:
    lines = [r'{"text": "cut \ud83d\u0000x", "label": NaN}', "", '{"label": true}', '{"text": null}']
    found = read(save("t.jsonl", "\n".join(lines)), labelled=False)
    assert found == [("cut \ufffd x", None), ("", None), ("", "true"), ("", None)]
    assert read(save("t.json", '["good", null, "bad"]'), labelled=False) == [("good", None), ("", None), ("bad", None)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"text": "cut', "not valid JSON"), ("17", "not a JSON object"), ('{"label": ["a", "b"]}', "has several labels")],
)
def test_a_bad_json_line(save: Save, read: Read, line: str, cause: str) -> None:
    path = save("t.jsonl", JSON_FORMS["lines"] + line + "\n" + JSON_FORMS["lines"])
    with pytest.raises(SourceError, match=f"t.jsonl, line 4: {cause}"):
        read(path)
    assert read(path, skip_bad=True) == [*ROWS, ("", None), *ROWS]


def test_json_lines_with_a_very_long_first_line(save: Save, read: Read) -> None:
    lines = [json.dumps({"text": "x" * CHUNK_BYTES * 2, "label": "a"}), "{bad", json.dumps(OBJECTS[0])]
    assert [label for _, label in read(save("t.jsonl", "\n".join(lines)), skip_bad=True)] == ["a", None, "2"]


def test_an_array_that_is_cut_short(save: Save, read: Read) -> None:
    with pytest.raises(SourceError, match="line 13: not valid JSON"):
        read(save("t.json", JSON_FORMS["indented array"].removesuffix("\n]")))


def test_an_endless_json_value_is_not_read_whole(save: Save, read: Read, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(json_values, "RECORD_BYTES", CHUNK_BYTES)
    with pytest.raises(SourceError, match="larger than the limit"):
        read(save("t.json", '[{"text": "' + "x" * CHUNK_BYTES * 4))


def test_parquet(tmp_path: Path, read: Read, monkeypatch: pytest.MonkeyPatch) -> None:
    path = tmp_path / "t.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a café", None], "label": [2, 3]}), path)
    assert read(path) == [("a café", "2"), ("", "3")]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(SourceError, match=r"pip install 'nbsql\[parquet\]'"):
        read(path)


def test_parquet_types_that_python_lacks(tmp_path: Path) -> None:
    columns = {
        "data": [{"text": "some words"}],
        "label": pyarrow.array([0.1], pyarrow.float32()),
        "at": pyarrow.array([1_700_000_000_123_456_789], pyarrow.timestamp("ns")),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "t.parquet")
    with open_source(path) as source:
        (record,) = source
    assert source.columns == ["data.text", "label", "at"]
    assert (record.text, record.label, record.cells[2]) == ("some words", "0.1", "2023-11-14 22:13:20.123456")


def test_fasttext(save: Save, read: Read) -> None:
    path = save("t.txt", "__label__a first, text\n\nsecond text __label__b\nno label\n__label__a __label__b both\n")
    assert read(path, skip_bad=True) == [("first, text", "a"), ("second text", "b"), ("no label", None), ("", None)]
    with pytest.raises(SourceError, match="line 5: has several labels"):
        read(path)
