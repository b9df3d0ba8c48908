"""Finding the header, the text and the labels."""

from collections.abc import Callable
from pathlib import Path

import pytest

from nbsql.errors import SourceError
from nbsql.sources import ReadOptions, open_source

type Save = Callable[..., Path]
type Read = Callable[..., list[tuple[str, str | None]]]


def rows(pattern: str, count: int = 30) -> str:
    """{n} is the row's number, {text} a sentence, and {label} one of two."""
    lines = (pattern.format(n=n, text=f"these are the words of row {n}", label="ab"[n % 2]) for n in range(count))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("top", "pattern"),
    [
        ("id,label_text,label,text\n", "{n},other {label},{label},{text}"),
        ("review_id,reviewText,Sentiment,sentiment_score\n", "r{n},{text},{label},0.5"),
        ("email,message,category\n", "u{n}@example.com,{text},{label}"),
        (",Viesti,Luokka\n", "{n},{text},{label}"),
        ("ticket_id,Viesti,Luokka\n", "T-{n},{text},{label}"),
        ("0,1\n", "{text},{label}"),
        ("Exported by,Ann\nRows,30\n\ntext,label\n", "{text},{label}"),
        ("Exported by,Ann\nRows,30\n\nViesti,Luokka\n", "{text},{label}"),
        ("Input,,Output\nid,text,label\n", "{n},{text},{label}"),
        ("", "{n},{label},{text}"),
    ],
)
def test_plain_cases_need_no_option(save: Save, read: Read, top: str, pattern: str) -> None:
    found = read(save("t.csv", top + rows(pattern)))
    assert found == [(f"these are the words of row {n}", "ab"[n % 2]) for n in range(30)]


@pytest.mark.parametrize(
    "content",
    [
        "question,Hi\nquestion,where is my parcel now\ncomplaint,it came a week late\ncomplaint,the box was torn\n",
        "Thanks,a\nwhere is my parcel now,b\nit came a week late,a\nthe box was torn open,b\n",
        "government election law,2\nmarket finance trade,3\n",
        "apple,fruit\nleek,vegetable\npear,fruit\nkale,vegetable\n",
    ],
)
def test_a_first_row_of_data_is_not_lost_as_a_header(save: Save, read: Read, content: str) -> None:
    assert len(read(save("t.csv", content))) == content.count("\n")


def test_a_header_whose_name_is_also_a_text(save: Save, read: Read) -> None:
    assert len(read(save("t.csv", "Review,Liked\nReview,a\n" + rows("{text},{label}")))) == 31


def test_a_first_row_that_could_be_either_is_asked_about(save: Save, read: Read) -> None:
    path = save("t.csv", "What did you think of us today?,Verdict\n" + rows("{text},{label}"))
    with pytest.raises(SourceError, match="pass --header or --no-header"):
        read(path)
    assert (len(read(path, header=True)), len(read(path, header=False))) == (30, 31)


def test_doubt_lists_the_columns_with_samples(save: Save, read: Read) -> None:
    path = save("t.csv", "text,team,priority\n" + rows("{text},{label},high"))
    with pytest.raises(SourceError) as refusal:
        read(path)
    first, _, team, priority = str(refusal.value).splitlines()
    assert first == f"{path}: cannot tell which column holds the label; pass --label-column. The columns are:"
    assert (team, priority) == ("  2. team: 'a', 'b'", "  3. priority: 'high'")


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n" + rows("x{n},{text}", 4),
        "text,day\n" + rows("{text},2024-01-31"),
        "text,category,topic\n" + rows("{text},{label},{label}"),
        "text\n" + rows("{text}"),
    ],
)
def test_a_label_column_is_never_a_guess(save: Save, read: Read, content: str) -> None:
    with pytest.raises(SourceError, match="pass --label-column"):
        read(save("t.csv", content))


def test_columns_by_name_and_number(save: Save) -> None:
    path = save("t.csv", "Nr,Subject,Details,Team\n7,Printer,It is on fire,IT\n8,,Wrong total,Billing\n")
    with open_source(path, ReadOptions(text_columns=["subject", "3"], label_column="TEAM", key_column="nr")) as source:
        found = [(record.text, record.label, record.key) for record in source]
    assert found == [("Printer\nIt is on fire", "IT", "7"), ("Wrong total", "Billing", "8")]
    assert source.columns == ["Nr", "Subject", "Details", "Team"]
    assert source.description.endswith("text from 'Subject' and 'Details', labels from 'Team', keys from 'Nr'")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_column": "team"}, "there is no column 'team'"),
        ({"label_column": "9"}, "there is no column '9'"),
        ({"label_column": "text", "text_columns": ["label"]}, "'text' holds free text, not labels"),
        ({"label_column": "text", "text_columns": ["1"]}, "cannot come from the same column"),
    ],
)
def test_wrong_columns_are_refused(save: Save, read: Read, options: dict[str, object], message: str) -> None:
    with pytest.raises(SourceError, match=message):
        read(save("t.csv", "text,label\n" + rows("{text},{label}")), **options)


@pytest.mark.parametrize(
    ("top", "pattern"),
    [
        ("subject,body,label", "about row {n},{text},{label}"),
        ("body,label,title", "{text},{label},about row {n}"),
        ("headline,content,category", "about row {n},{text},{label}"),
        ("Subject,Details,Team", "about row {n},{text},{label}"),
        ("product_title,review_title,review_body,label", "a red kettle {n},about row {n},{text},{label}"),
        ("title,body,subject,label", "about row {n},{text},News,{label}"),
        ("title,body,subject", "about row {n},{text},{label}"),
    ],
)
def test_a_subject_or_title_is_part_of_the_text(save: Save, read: Read, top: str, pattern: str) -> None:
    path = save("t.csv", f"{top}\n{rows(pattern)}")
    texts = [f"about row {n}\nthese are the words of row {n}" for n in range(30)]
    assert read(path) == [(text, "ab"[n % 2]) for n, text in enumerate(texts)]
    assert [text for text, _ in read(path, labelled=False)] == texts


def test_a_column_that_is_asked_for_is_the_whole_text(save: Save, read: Read) -> None:
    path = save("t.csv", "subject,body,label\nPrinter,It is on fire,IT\n")
    assert read(path) == [("Printer\nIt is on fire", "IT")]
    assert read(path, text_columns=["body"]) == [("It is on fire", "IT")]


def test_a_column_named_text_is_the_whole_text(save: Save, read: Read) -> None:
    assert read(save("t.csv", "title,Text,label\nPrinter,It is on fire,IT\n")) == [("It is on fire", "IT")]


def test_predictions_are_the_labels_only_if_nothing_else_could_be(save: Save, read: Read) -> None:
    alone = save("alone.csv", "text,predicted_label,probability\n" + rows("{text},{label},0.9"))
    assert [label for _, label in read(alone)] == ["a", "b"] * 15
    with pytest.raises(SourceError, match="pass --label-column"):
        read(save("t.csv", "text,team,predicted_label,probability\n" + rows("{text},{label},a,0.9")))


def test_columns_by_a_spreadsheets_letter(save: Save) -> None:
    with open_source(
        save("t.csv", "one,two,three\nx,some words,a\n"), ReadOptions(text_columns=["B"], label_column="C", header=True)
    ) as source:
        assert [(record.text, record.label) for record in source] == [("some words", "a")]
