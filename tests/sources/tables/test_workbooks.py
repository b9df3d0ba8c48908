"""Workbooks. The samples hold one small workbook, saved by Gnumeric in two formats."""

import datetime
import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import pytest
import xlsxwriter

from nbsql.errors import SourceError
from nbsql.sources import ReadOptions, open_source

type Save = Callable[..., Path]
type Read = Callable[..., list[tuple[str, str | None]]]
type Workbook = Callable[..., bytes]

SAMPLES = Path(__file__).with_name("samples")
SAMPLE_ROWS = [("a café,  open\nlate", "2"), ("1234", "007"), ("half of it", "0.5"), ("a day", "2024-01-31")]


def edited(content: bytes, old: bytes, new: bytes) -> bytes:
    """The workbook with one change to the XML inside it."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(file, "w") as after:
        assert any(old in before.read(name) for name in before.namelist())
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old, new))
    return file.getvalue()


def test_a_workbook_reads_as_it_looks(save: Save, read: Read, workbook: Workbook) -> None:
    table = [("Text", "Label"), ("two\r\nlines", 2), (), (1234, "007"), ("=1+1", True), ("half of it", 0.5)]
    notes = [("Exported on Monday",), ("Ask Ann about it",)]
    path = save("t.XLSX", workbook(Notes=notes, Data=[("", "A report"), (), *(("", *row) for row in table)], Empty=[]))
    assert read(path) == [("two\nlines", "2"), ("1234", "007"), ("=1+1", "TRUE"), ("half of it", "0.5")]
    assert [text for text, _ in read(path, labelled=False)] == ["two\nlines", "", "1234", "=1+1", "half of it"]


def test_text_that_looks_like_an_escape(save: Save, read: Read, workbook: Workbook) -> None:
    rows = [("Due_x0020_Date and \x07", "a")]
    assert read(save("t.xlsx", workbook(Sheet=[("text", "label"), *rows]))) == rows


def test_several_plausible_sheets(save: Save, read: Read, workbook: Workbook) -> None:
    path = save(
        "download", workbook(May=[("text", "label"), ("in May", "a")], June=[("text", "label"), ("in June", "b")])
    )
    with pytest.raises(SourceError, match="pass --sheet with one of 'May', 'June'"):
        read(path)
    assert read(path, sheet="june") == read(path, sheet="2") == [("in June", "b")]
    with pytest.raises(SourceError, match="there is no sheet 'July'"):
        read(path, sheet="July")


@pytest.mark.parametrize("sample", ["report.xls", "report.ods"])
@pytest.mark.parametrize("name", ["download", "t.xlsx"])
def test_other_kinds_of_workbook(save: Save, read: Read, sample: str, name: str) -> None:
    path = save(name, (SAMPLES / sample).read_bytes())
    assert read(SAMPLES / sample) == read(path) == SAMPLE_ROWS
    assert read(path, text_columns=["2"], label_column="3") == SAMPLE_ROWS
    with open_source(path) as source:
        assert [record.place for record in source] == [f"{path}, row {number}" for number in (4, 6, 7, 8)]


@pytest.mark.parametrize(
    ("value", "number_format", "typed"),
    [
        (7, "000", "7"),
        (0.125, "0%", "0.125"),
        (1234.5, "#,##0.00", "1234.5"),
        (datetime.date(2024, 1, 31), "dd/mm/yyyy", "2024-01-31"),
        (datetime.datetime(2024, 1, 31, 9, 30), "d mmm yy h:mm", "2024-01-31 09:30:00"),
    ],
)
def test_labels_and_keys_do_not_depend_on_how_they_are_shown(
    tmp_path: Path, value: object, number_format: str, typed: str
) -> None:
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "label", "id"])
        sheet.write_row(1, 0, ["some words", value, value], book.add_format({"num_format": number_format}))
    with open_source(path, ReadOptions(key_column="id")) as source:
        assert [(record.label, record.key) for record in source] == [(typed, typed)]


def test_formulas_give_their_results(tmp_path: Path, read: Read) -> None:
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "found", "not found"])
        sheet.write(0, 1, "label")
        sheet.write_formula(1, 1, '=LOWER("A")', value="a")
        sheet.write_formula(2, 1, "=NA()", value="#N/A")
    assert read(path) == [("found", "a"), ("not found", None)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'<dimension ref="A1:B3"/>', b'<dimension ref="A1"/>'),
        (b'<fill><patternFill patternType="none"/></fill>', b"<fill/>"),
        (b'tabSelected="1"', b'view="odd"'),
        (b'left="0.7"', b'left=""'),
    ],
    ids=["wrong size", "odd style", "odd view", "odd margin"],
)
def test_xlsx_from_other_programs(save: Save, read: Read, workbook: Workbook, old: bytes, new: bytes) -> None:
    rows = [("some words", "a"), ("other words", "b")]
    assert read(save("t.xlsx", edited(workbook(Sheet=[("text", "label"), *rows]), old, new))) == rows


def test_strict_open_xml(save: Save, read: Read, workbook: Workbook) -> None:
    content = workbook(Sheet=[("text", "label"), ("some words", "a")])
    for part in (b"spreadsheetml", b"officeDocument"):
        content = edited(content, b"schemas.openxmlformats.org/%b/2006" % part, b"purl.oclc.org/ooxml/%b" % part)
    assert read(save("t.xlsx", content)) == [("some words", "a")]


def with_a_stray(path: Path, cell: str) -> Path:
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "label"])
        sheet.write_row(1, 0, ["some words", "a"])
        sheet.write(cell, "stray")
    return path


def test_a_stray_cell_far_from_the_table(tmp_path: Path) -> None:
    path = with_a_stray(tmp_path / "t.xlsx", "XFD2")
    with open_source(path) as source:
        assert [(record.text, record.label) for record in source if record.text] == [("some words", "a")]
    with open_source(path, labelled=False) as source:
        *_, last = source
    assert (last.cells[-1], len(source.columns)) == ("stray", 16_384)


def test_a_sheet_over_the_limit_on_cells(tmp_path: Path, read: Read) -> None:
    with pytest.raises(SourceError, match=r"t\.xlsx: .* stray cells"):
        read(with_a_stray(tmp_path / "t.xlsx", "XFD100000"))


def test_a_password_is_named_as_the_cause(save: Save, read: Read) -> None:
    content = (SAMPLES / "report.xls").read_bytes()
    # The record after the first becomes FILEPASS, which announces encryption.
    locked = content.replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00", 1)
    with pytest.raises(SourceError, match=r"t\.xls: the workbook has a password"):
        read(save("t.xls", locked))


@pytest.mark.parametrize("sample", ["report.xls", "report.ods"])
def test_a_workbook_that_is_cut_short(save: Save, read: Read, sample: str) -> None:
    with pytest.raises(SourceError, match=f"{sample}: .* damaged"):
        read(save(sample, (SAMPLES / sample).read_bytes()[:2000]))
