"""Real files, as their authors saved them."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pytest

from nbsql.errors import SourceError

type Read = Callable[..., list[tuple[str, str | None]]]


@pytest.mark.parametrize(
    ("name", "rows", "classes"),
    [
        ("SMSSpamCollection", 5574, 2),
        ("kaggle_spam.csv", 5572, 2),
        ("banking77_test.csv", 3080, 77),
        ("csv/tr_products.csv", 11225, 3),
        ("csv/tr_shops.csv", 3026, 3),
        ("csv/finance.csv", 4846, 3),
        ("csv/tweets.csv", 10152, 3),
        ("csv/youtube.csv", 472, 2),
        ("csv/restaurants.tsv", 1000, 2),
        ("csv/movies.txt", 1000, 2),
        ("csv/id_tv.csv", 400, 2),
    ],
)
def test_tables_need_no_option(corpora: Path, read: Read, name: str, rows: int, classes: int) -> None:
    found = read(corpora / "raw" / name)
    assert (len(found), len({label for _, label in found})) == (rows, classes)


def test_mail(corpora: Path, read: Read) -> None:
    assert Counter(label for text, label in read(corpora / "raw/mail.tar.gz") if text) == {"ham": 411, "spam": 189}


def test_an_archive_whose_folders_are_not_labels(corpora: Path, read: Read) -> None:
    with pytest.raises(SourceError, match=r"corpus1_train\.labels"):
        read(corpora / "raw/seed-corpora.tar.gz")
