"""Real corpora, through the same path as a user's. They need NBSQL_CORPORA; benchmarks/ measures all of them."""

import tarfile

import pytest

from nbsql import Classifier, Settings

NEWS = {"corpus1": "train", "corpus2": "sub", "corpus3": "sub"}


@pytest.fixture(scope="module")
def news(corpora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("news")
    with tarfile.open(corpora / "raw" / "seed-corpora.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(
    ("settings", "published"),
    [
        (Settings(method="multinomial"), 0.861),
        (Settings(method="multinomial", alpha=0.06, stem="english"), 0.891),
        (Settings(method="presence"), 0.84),
    ],
)
def test_the_news_corpora_reach_their_published_accuracy(url, news, settings, published):
    accuracies = []
    for corpus, split in NEWS.items():
        with Classifier(url, corpus) as nb:
            nb.create(settings)
            nb.import_source(news / f"{corpus}_{split}.labels")
            accuracies.append(nb.evaluate(news / f"{corpus}_test.labels").accuracy)
    assert sum(accuracies) / 3 >= published


def test_long_documents_that_are_called_with_90_percent_are_that_often_right(nb, news):
    nb.import_source(news / "corpus1_train.labels")
    [sure] = [c for c in nb.evaluate(news / "corpus1_test.labels").coverage if c.min_probability == 0.9]
    assert sure.accuracy >= 0.9
    assert sure.coverage >= 0.5
