"""Folders, archives, lists of files, and pipes."""

import gzip
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from nbsql.errors import SourceError
from nbsql.sources import ReadOptions, open_source

type Save = Callable[..., Path]
type Read = Callable[..., list[tuple[str, str | None]]]
type Pack = Callable[..., bytes]
type Tree = Callable[[dict[str, str | bytes]], Path]

FILES: dict[str, str | bytes] = {
    "cafe\u0301/1.txt": "two\r\nlines".encode("utf-16"),
    "spam/2023/3": "buy now",
    "spam/4.txt.gz": gzip.compress(b"buy more"),
}
DOCUMENTS = [("two\nlines", "café"), ("buy now", "spam"), ("buy more", "spam")]
CLUTTER = dict.fromkeys([".DS_Store", "__MACOSX/spam/._3", "spam/Thumbs.db", ".git/HEAD", "README.md"], b"\0\1\2")


@pytest.fixture(params=["folder", "zip", "tar", "tar.gz"])
def tree(request: pytest.FixtureRequest, save: Save, pack: Pack, tmp_path: Path) -> Tree:
    def tree(files: dict[str, str | bytes]) -> Path:
        if request.param != "folder":
            return save(f"data.{request.param}", pack(request.param, files))
        for name, content in files.items():
            save(f"data/{name}", content)
        return tmp_path / "data"

    return tree


@pytest.mark.parametrize("wrapper", ["", "./", "export/", "home/ann/export/"])
def test_a_folder_for_each_label(tree: Tree, read: Read, wrapper: str) -> None:
    assert read(tree({wrapper + name: content for name, content in FILES.items()} | CLUTTER)) == DOCUMENTS


def test_one_label_and_a_loose_file(tree: Tree, read: Read) -> None:
    assert read(tree({"loose.txt": "hello", "spam/1.txt": "buy"})) == [("hello", None), ("buy", "spam")]


def test_maildirs(tree: Tree, read: Read) -> None:
    assert read(tree({"ham/cur/1": "a", "ham/new/2": "b", "spam/cur/3": "c"})) == [
        ("a", "ham"),
        ("b", "ham"),
        ("c", "spam"),
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/a/1", "train/b/2", "test/a/3"], "look like parts of a data set.* one of 'test', 'train'"),
        (["set/docs/1", "set/all.labels"], r"its labels are in \.labels files.* 'set/all.labels'"),
        (["train.csv", "test.csv"], "it holds tables.* 'test.csv', 'train.csv'"),
        (["1.txt", "2.txt"], "no folder for each label"),
        ([".DS_Store"], "no documents"),
    ],
)
def test_folders_that_are_not_labels(tree: Tree, read: Read, names: list[str], message: str) -> None:
    with pytest.raises(SourceError, match=message):
        read(tree(dict.fromkeys(names, "some words")))


def test_the_top_folders_can_be_declared_labels(tree: Tree, read: Read) -> None:
    assert read(tree({"a/old/1": "x", "b/old/2": "y"}), format="folder") == [("x", "a"), ("y", "b")]


@pytest.mark.parametrize(
    "content",
    [b"\x89PNG\r\n\x1a\n" + bytes(range(256)), b"\x1f\x8b\x08\0\0\0\0\0\0\0\xff\xff\xff"],
    ids=["image", "bad gzip"],
)
def test_a_bad_member_is_named(tree: Tree, read: Read, content: bytes) -> None:
    path = tree(FILES | {"spam/logo": content})
    with pytest.raises(SourceError, match=r"spam/logo: (a binary file|damaged)"):
        read(path)
    assert read(path, skip_bad=True) == [*DOCUMENTS, ("", None)]


def test_keys_are_paths_within_the_tree(tree: Tree) -> None:
    with open_source(tree({"a/1": "x", "b/2": "y"}), ReadOptions(key_column="path")) as source:
        assert [record.key for record in source] == ["a/1", "b/2"]
        assert source.fraction_read() == 1


def test_a_circle_of_links_is_read_once(save: Save, read: Read, tmp_path: Path) -> None:
    save("data/a/1", "x")
    save("data/b/2", "y")
    (tmp_path / "data/a/again").symlink_to(tmp_path / "data")
    assert read(tmp_path / "data") == [("x", "a"), ("y", "b")]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_archive_of_one_table(save: Save, read: Read, pack: Pack, kind: str) -> None:
    files = {"set/README": "about", "set/t.csv": "text,label\n" + "some words,a\n" * 50_000}
    assert read(save(f"t.{kind}", pack(kind, files))) == [("some words", "a")] * 50_000


@pytest.mark.parametrize(
    "damage", [lambda data: data[:1024], lambda data: data[:1024] + b"x" + data[1025:]], ids=["cut", "bad header"]
)
def test_a_damaged_tar_does_not_pass_for_a_short_one(save: Save, read: Read, pack: Pack, damage: Pack) -> None:
    with pytest.raises(SourceError, match="damaged or cut short"):
        read(save("t.tar", damage(pack("tar", {"a/1": "x", "b/2": "y"}))))


def test_expansion_is_limited(save: Save, read: Read, pack: Pack, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("nbsql.sources.streams.FREE_EXPANSION_BYTES", 2**20)
    bomb = b"text,label\n" + b"a" * 2**22
    for content in (gzip.compress(bomb), pack("zip", {"a/1": bomb}), pack("tar.gz", {"a/1": bomb})):
        with pytest.raises(SourceError, match="expands to more than"):
            read(save("bomb", content), skip_bad=True)


def test_labels_and_list_files(save: Save, read: Read) -> None:
    save("set/docs/one.txt", "first")
    save("set/docs/two words.txt", "second")
    labels = save("set/t.labels", "./docs/one.txt Pol\r\n\r\ndocs\\two words.txt\tWorld news\r\ndocs/one.txt\r\n")
    assert read(labels) == [("first", "Pol"), ("second", "World news"), ("first", None)]
    for name in ("set/t.list", "set/found.txt"):
        with open_source(save(name, "./docs/one.txt\n\ndocs/two words.txt\n"), labelled=False) as source:
            found = [(*record.cells, record.text) for record in source]
        assert found == [("./docs/one.txt", "first"), ("", ""), ("docs/two words.txt", "second")]
        assert source.format == "list"
    with pytest.raises(SourceError, match="lists paths but no labels"):
        read(save("set/t.list", "docs/one.txt\n"))
    with pytest.raises(SourceError, match=r"t.labels, line 2: there is no file 'gone.txt'"):
        read(save("set/t.labels", "docs/one.txt a\ngone.txt b\n"))


def test_pipes_and_stdin(read: Read, pack: Pack, workbook: Pack, monkeypatch: pytest.MonkeyPatch) -> None:
    table = b"text,label\nsome words,a\n"
    sheet = workbook(Sheet=[("text", "label"), ("some words", "a")])
    archives = [pack(kind, {"a/1": "some words"}) for kind in ("zip", "tar.gz")]
    for content in (table, gzip.compress(table), b'{"text": "some words", "label": "a"}', sheet, *archives):
        reader, writer = os.pipe()
        os.write(writer, content)
        os.close(writer)
        assert read(f"/dev/fd/{reader}") == [("some words", "a")]
        os.close(reader)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert read("-") == [("some words", "a")]


def test_a_missing_file(read: Read) -> None:
    with pytest.raises(SourceError, match=r"^nowhere\.csv: no such file or directory$"):
        read("nowhere.csv")
