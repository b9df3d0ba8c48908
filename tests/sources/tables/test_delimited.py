"""A table gives the same documents however it was saved, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
from collections.abc import Callable, Sequence
from compression import zstd
from pathlib import Path

import pytest

from nbsql import limits
from nbsql.errors import SourceError
from nbsql.sources import ReadOptions, open_source
from nbsql.sources.streams import CHUNK_BYTES

type Save = Callable[..., Path]
type Read = Callable[..., list[tuple[str, str | None]]]

ROWS = [
    ("Win a £500 prize, call now", "spam"),
    ('He said "see you at the café" today', "ham"),
    ("Cheap pills; order today and save", "spam"),
    ("Lunch at noon\nworks for me", "ham"),
    ("Your invoice is attached, thanks", "ham"),
    ("Free entry in our weekly draw", "spam"),
]
HEADERS = {
    "usual": [("text", "label")],
    "capitals": [(" TEXT", "Label ")],
    "foreign": [("Viesti", "Luokka")],
    "none": [],
}


def table(rows: Sequence[Sequence[object]], delimiter: str = ",", quote_all: bool = False) -> str:
    file = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(rows)  # type: ignore[arg-type]
    return file.getvalue()


SAVINGS: dict[str, Callable[[list[tuple[str, str]]], str | bytes]] = {
    "commas": table,
    "semicolons": lambda rows: table(rows, ";"),
    "tabs": lambda rows: table(rows, "\t"),
    "bars": lambda rows: table(rows, "|"),
    "all quoted": lambda rows: table(rows, quote_all=True),
    "tabs, all quoted": lambda rows: table(rows, "\t", quote_all=True),
    "space after separator": lambda rows: table(rows, quote_all=True).replace('","', '", "'),
    "backslash escapes": lambda rows: table(rows, quote_all=True).replace('""', '\\"'),
    "columns swapped": lambda rows: table([row[::-1] for row in rows]),
    "CRLF": lambda rows: table(rows).replace("\n", "\r\n"),
    "CR": lambda rows: table(rows).replace("\n", "\r"),
    "CR CR LF": lambda rows: table(rows).replace("\n", "\r\r\n"),
    "no last line end": lambda rows: table(rows).rstrip(),
    "Ctrl-Z": lambda rows: table(rows) + "\x1a",
    "UTF-8 with BOM": lambda rows: table(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: table(rows, "\t").encode("utf-16"),
    "UTF-16 without BOM": lambda rows: table(rows).encode("utf-16-be"),
    "UTF-32": lambda rows: table(rows).encode("utf-32"),
    "Windows-1252": lambda rows: table(rows).encode("cp1252"),
    "sep line": lambda rows: "sep=;\n" + table(rows, ";"),
    "title": lambda rows: "Inbox report\n\n" + table(rows),
    "padded title": lambda rows: "Feedback,\n,\n" + table(rows),
    "comments": lambda rows: "# Exported: 2024-01-31\n# Source: inbox\n" + table(rows),
    "empty rows": lambda rows: "\n  \n" + table([*rows[:3], (), ("", ""), *rows[3:]]) + ",\n\n",
    "empty columns": lambda rows: table([("", *row, "", "") for row in rows]),
    "gzip": lambda rows: gzip.compress(table(rows).encode()),
    "bzip2": lambda rows: bz2.compress(table(rows).encode()),
    "xz": lambda rows: lzma.compress(table(rows).encode()),
    "zstd": lambda rows: zstd.compress(table(rows).encode()),
}


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_reads_the_same(save: Save, read: Read, saving: str, header: str) -> None:
    path = save("mail.CSV", SAVINGS[saving]([*HEADERS[header], *ROWS]))
    assert read(path) == ROWS
    assert [text for text, _ in read(path, labelled=False) if text] == [text for text, _ in ROWS]


@pytest.mark.parametrize("name", ["export", "export.txt", "export.xls"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("header", HEADERS)
def test_the_name_does_not_matter(save: Save, read: Read, name: str, delimiter: str, header: str) -> None:
    assert read(save(name, table([*HEADERS[header], *ROWS], delimiter))) == ROWS


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1251", ["Доставка опоздала на неделю", "Отличный товар, рекомендую всем", "Сломался через два дня"]),
        ("cp1254", ["Ürün çok güzel, teşekkürler", "Kargo çok yavaş geldi", "Sağlam ve kullanışlı bir ürün"]),
        ("gbk", ["这个产品质量很好，物流也很快", "客服态度太差了，再也不买了", "价格便宜，值得推荐给朋友"]),
        ("cp932", ["この商品はとても良いです", "配送が遅くて困りました", "また購入したいと思います"]),
        ("iso8859_2", ["Dziękuję za szybką wysyłkę", "Świetna jakość, polecam", "Przesyłka przyszła za późno"]),
        ("cp1252", ["Copyright © 2020 ACME®", "it is plain", "and so on"]),
        ("mac_roman", ["Die Lieferung kam zu spät", "Größe passt, schöne Farbe", "Für den Preis völlig in Ordnung"]),
    ],
)
def test_national_encodings(save: Save, read: Read, encoding: str, texts: list[str]) -> None:
    rows = list(zip(texts, "aba", strict=True))
    assert read(save("t.csv", table([("text", "label"), *rows]).encode(encoding))) == rows


def test_a_named_encoding_is_used(save: Save, read: Read) -> None:
    path = save("t.txt", "Win £5 now".encode("cp1252"))
    assert read(path, labelled=False, encoding="cp1252") == [("Win £5 now", None)]
    assert read(path, labelled=False, encoding="cp1250") == [("Win Ł5 now", None)]


def test_english_rows_do_not_outweigh_the_accents_of_later_ones(save: Save, read: Read) -> None:
    rows = [("where is the parcel that I ordered", "a")] * 2000 + [("Sağlam ve kullanışlı bir ürün", "b")] * 3
    assert read(save("t.csv", table([("text", "label"), *rows]).encode("cp1254"))) == rows


def test_an_encoding_that_shows_only_far_into_the_file(save: Save) -> None:
    count = CHUNK_BYTES // 5
    path = save("t.csv", ("text,label\n" + "plain words,a\n" * count + "it’s £5 at the café,b\n").encode("cp1252"))
    with open_source(path) as source:
        texts = [record.text for record in source]
        assert (len(texts), texts[-1]) == (count + 1, "it’s £5 at the café")
        assert source.description == "CSV, Windows-1252, separated by commas; text from 'text', labels from 'label'"
        assert source.fraction_read() == 1


def test_a_stray_byte_in_utf_8_is_one_bad_record(save: Save, read: Read) -> None:
    start = "text,label\n" + "café crème,a\n" * 3000
    path = save("t.csv", start.encode() + b"caf\xe9 noir,b\n" + "thé vert,a\n".encode())
    with pytest.raises(SourceError, match=r"t.csv, line 3002: has bytes .* --encoding"):
        read(path)
    assert read(path, skip_bad=True)[-3:] == [("café crème", "a"), ("", None), ("thé vert", "a")]


def test_a_line_end_split_between_chunks(save: Save, read: Read) -> None:
    first = "x" * (CHUNK_BYTES - 1)
    assert read(save("t.txt", f"{first}\r\nnext\r\n"), labelled=False) == [(first, None), ("next", None)]


def test_values_stay_as_typed(save: Save, read: Read) -> None:
    path = save("t.csv", "text,label\nNA,007\nnull, NA \n one\0two,cafe\u0301\nno label,\n,2.0\n")
    assert read(path) == [("NA", "007"), ("null", "NA"), (" one two", "café"), ("no label", None), ("", "2.0")]


@pytest.mark.parametrize("rows_before", [0, 1200])
@pytest.mark.parametrize("label_first", [False, True])
def test_literal_quotes_between_tabs(save: Save, read: Read, rows_before: int, label_first: bool) -> None:
    texts = [
        '"Open and never closed',
        "in between",
        'a screen of 5"',
        '"Quoted" at the start',
        '"Open again',
        "the end",
    ]
    rows = [(text, "ab"[number % 2]) for number, text in enumerate(["plain words here"] * rows_before + texts)]
    lines = ("\t".join(row[::-1] if label_first else row) + "\n" for row in [("text", "label"), *rows])
    assert read(save("t.tsv", "".join(lines))) == rows


def test_a_wholly_quoted_cell_keeps_its_quotes_where_quotes_are_literal(save: Save, read: Read) -> None:
    rows = [('she said "no" twice', "a"), ('"Brilliant"', "b"), ('a "so-so" film', "a")]
    assert read(save("t.tsv", "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows))) == rows


@pytest.mark.parametrize("last", ["fourth one,a", '"fourth, one",a', 'a screen of 5",a'])
def test_an_unclosed_quote_never_swallows_rows(save: Save, read: Read, last: str) -> None:
    path = save("t.csv", f'text,label\nfirst one,a\n"second one,b\nthird one,b\n{last}\n')
    with pytest.raises(SourceError, match=r"t.csv, line 3: a double quote"):
        read(path)
    assert [label for _, label in read(path, skip_bad=True)] == ["a", None, "b", "a"]


def test_a_letter_with_a_comma_on_each_line_is_one_cell(save: Save, read: Read) -> None:
    rows = [("Hi Bob,\nwell, thanks\nAnn", "a"), ("Dear Ann,\nthank you", "a"), ("see you soon", "b")]
    assert read(save("t.csv", table([("text", "label"), *rows]))) == rows


@pytest.mark.parametrize(("row", "cause"), [("one, two,b", "has 3 cells"), ("no label at all", "has 1 cell ")])
def test_a_row_of_the_wrong_width_is_reported_with_its_line(save: Save, row: str, cause: str) -> None:
    path = save("t.csv", f'text,label\n"two\nlines",a\n{row}\nlast one,b\n')
    with open_source(path, ReadOptions(skip_bad=True)) as source:
        _, bad, last = source
    assert (bad.place, bad.text, last.text) == (f"{path}, line 4", "", "last one")
    assert cause in str(bad.problem)


def test_joined_files_do_not_learn_their_second_header(save: Save, read: Read) -> None:
    assert read(save("t.csv", table([("text", "label"), *ROWS]).encode("utf-8-sig") * 2)) == ROWS * 2


@pytest.mark.parametrize("delimiter", ["tab", "\\t", "\t"])
def test_delimiter_as_typed_in_a_shell(save: Save, read: Read, delimiter: str) -> None:
    assert read(save("t.dat", table(ROWS, "\t")), delimiter=delimiter) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("t.txt", "good\n\n!!!\nzzqx\n", ["good", "", "!!!", "zzqx"]),
        ("t.txt", 'Well, fine\n"Yes, please\nNo, thanks\n', ["Well, fine", '"Yes, please', "No, thanks"]),
        ("t.txt", "", []),
        ("t.csv", 'text\ngood\n\n"a, b"\nc, d\n""\n\n', ["good", "", "a, b", "c, d", ""]),
        ("t.csv", "Well, that is fine\nYes, more of it\n", ["Well, that is fine", "Yes, more of it"]),
        ("t.csv", "id,text\n1,good\n,\n\n4,\n5,bad\n,\n", ["good", "", "", "", "bad"]),
        ("t", "text\ngood\nbad\n", ["good", "bad"]),
        ("t", "id,text\n1,good\n", ["good"]),
    ],
)
def test_a_batch_has_one_record_a_row(save: Save, read: Read, name: str, content: str, texts: list[str]) -> None:
    assert [text for text, _ in read(save(name, content), labelled=False)] == texts


def test_limits_on_one_record(save: Save) -> None:
    rows = [
        "fine,a,1",
        "é" * (limits.DOCUMENT_BYTES // 2 + 1) + ",a,2",
        f"b,{'l' * 501},3",
        f"c,a,{'k' * 2001}",
        "d,a,",
    ]
    path = save("t.csv", "\n".join(["text,label,id", *rows]))
    with open_source(path, ReadOptions(key_column="id", skip_bad=True)) as source:
        problems = [str(record.problem)[:24] for record in source]
    assert problems == [
        "None",
        "larger than the limit of",
        "the label is longer than",
        "the key is longer than t",
        "the key is empty; fill i",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "unknown encoding 'klingon'"),
        ({"encoding": "hex"}, "unknown encoding 'hex'"),
        ({"delimiter": ",,"}, "--delimiter takes one character"),
        ({"format": "doc"}, "--format takes csv, tsv"),
    ],
)
def test_bad_options(save: Save, read: Read, options: dict[str, str], message: str) -> None:
    with pytest.raises(SourceError, match=message):
        read(save("t.csv", table(ROWS)), **options)
