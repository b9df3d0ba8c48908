"""One file as one document, and mail."""

import base64
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from nbsql import limits
from nbsql.errors import SourceError
from nbsql.sources import clean_text, read_document

type Save = Callable[..., Path]
type Read = Callable[..., list[tuple[str, str | None]]]

HTML = "<style>p {}</style><p>Gr&uuml;&szlig;e, <b>V</b>iele</p><p>Straße<br>zwei</p>"
MAIL = f"""\
From: =?utf-8?q?Ren=C3=A9?= <rene@example.com>
Subject: =?iso-8859-1?q?caf=E9?=
 menu
Message-ID: <1@example.com>
X-Folder: food
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: base64

{base64.b64encode(HTML.encode("latin-1")).decode()}
--b
Content-Type: text/plain
Content-Disposition: attachment; filename=a.txt

not part of the text
--b--
"""
MAIL_TEXT = "café menu\nRené <rene@example.com>\nGrüße, Viele\nStraße\nzwei"
SEPARATOR = "From rene@example.com Mon Jan  1 10:00:00 2024\n"
MAILBOX = f"{SEPARATOR}{MAIL}\n{SEPARATOR}Subject: Two\n\nFrom here on\n>From there\n"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "one\n",
        "17\nA title, with a comma\nThe body, which has commas, too.\n",
        "Dear Ann,\nWell, it rained.\nSo, we left.\nThen, we ate.\nLater, we slept.\nSadly, it ended.\nYours,\nBob\n",
        "\tIndented with a tab.\n" * 10,
        "Thanks, Ann\n" * 10,
        "Here are the standings.\n" + "North\t12\twon\nSouth\t9\tlost\n" * 20,
        "Review, comment\nand more words follow here\n",
        "From: Ann\nSubject: a memo\n\nNot mail.\n",
        "From the start it was 10:30\n",
        '["Quoted", she said]\nand left.\n',
        "A report\n\ntext,label\na,b\n\nThe table above is small.\nIt has one row.\nThat is all.\n",
    ],
)
def test_prose_is_never_taken_for_a_table(save: Save, text: str) -> None:
    assert read_document(save("doc.txt", text)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_document_saved_on_windows(save: Save, encoding: str) -> None:
    text = "The café raised its prices.\nIt’s now £5 for a coffee.\n"
    assert read_document(save("doc.txt", text.replace("\n", "\r\n").encode(encoding))) == text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "a,b\n"),
        ("t.labels", "a b\n"),
        ("t.txt", "text,label\nsome words,a\n"),
        ("t", "ham\tsome words\nspam\tother words\n" * 4),
        ("t", '{"text": "a"}\n{"text": "b"}\n'),
        ("t", '[{"text": "a"}]'),
        ("t", "__label__a one\n__label__b two\n"),
        ("t", MAILBOX),
    ],
)
def test_a_collection_is_refused_with_the_commands_to_use(save: Save, name: str, content: str) -> None:
    path = save(name, content)
    for refused in (path, path.parent):
        with pytest.raises(SourceError, match=r"`nbsql import`.*`nbsql classify --batch`"):
            read_document(refused)


@pytest.mark.parametrize(
    "content",
    [b"%PDF-1.4\n1 0 obj\n", bytes(100), b"\xff\xd8\xff\xe0" + bytes(range(256)) * 4],
    ids=["pdf", "zeros", "jpeg"],
)
def test_a_binary_file_is_refused_by_name(save: Save, content: bytes) -> None:
    with pytest.raises(SourceError, match=r"scan\.txt: a binary file"):
        read_document(save("scan.txt", content))


def test_a_document_over_the_limit(save: Save) -> None:
    with pytest.raises(SourceError, match="larger than the limit of 16 MiB"):
        read_document(save("doc.txt", "x" * (limits.DOCUMENT_BYTES + 1)))


def test_clean_text() -> None:
    assert clean_text("a\0b \ud83d é\r\n") == "a b \ufffd é\r\n"


@pytest.mark.parametrize(("name", "top"), [("m.eml", ""), ("1700000000.host:2,S", ""), ("m", SEPARATOR)])
def test_mail_is_decoded_alone_and_in_a_folder(save: Save, read: Read, name: str, top: str) -> None:
    path = save(f"data/ham/{name}", (top + MAIL).replace("\n", "\r\n"))
    assert read_document(path) == MAIL_TEXT
    assert read(path.parent.parent) == [(MAIL_TEXT, "ham")]


def test_mail_with_a_wrong_charset_and_two_versions(save: Save) -> None:
    mail = (
        "Subject: Größe\nContent-Type: multipart/alternative; boundary=b\n\n"
        "--b\nContent-Type: text/plain; charset=unknown-8bit\n\nschön\n"
        "--b\nContent-Type: text/html\n\n<p>schön</p>\n--b--\n"
    )
    assert read_document(save("m.eml", mail)) == "Größe\nschön"


def test_mailboxes(save: Save, read: Read) -> None:
    second = "Two\nFrom here on\nFrom there"
    path = save("mail/spam.mbox", MAILBOX)
    assert read(path) == [(MAIL_TEXT, "spam"), (second, "spam")]
    assert read(path, label_column="x-folder") == [(MAIL_TEXT, "food"), (second, None)]
    save("mail/ham.mbox", MAILBOX)
    assert [label for _, label in read(path.parent)] == ["ham", "ham", "spam", "spam"]


def test_a_message_that_cannot_be_decoded_is_one_bad_record(save: Save, read: Read) -> None:
    nested = "Content-Type: message/rfc822\n\n" * 2000
    path = save("spam.mbox", f"{SEPARATOR}Subject: deep\n{nested}\n{SEPARATOR}{MAIL}")
    with pytest.raises(SourceError, match="message 1: cannot be decoded as mail"):
        read(path)
    assert read(path, skip_bad=True) == [("", None), (MAIL_TEXT, "spam")]


def test_html_however_deeply_it_nests(save: Save) -> None:
    page = "<script>a < b</script><template><p>unseen</p></template>" + "<div>" * 100_000 + "deep &amp; dark"
    assert read_document(save("page.html", page)) == "deep & dark"


def test_plain_text_loads_no_heavy_library(save: Save) -> None:
    program = "import sys, nbsql.sources as s; s.read_document(sys.argv[1]); print(*sys.modules)"
    path = save("doc.txt", "A line, then\nanother line.\n")
    loaded = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True).stdout
    heavy = {"chardet", "email", "gzip", "html", "python_calamine", "tarfile", "xlsxwriter", "zipfile"}
    assert heavy & set(loaded.split()) == set()
