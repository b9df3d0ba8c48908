"""The other classifiers, each from raw text to label behind one interface."""

import re
from collections import Counter
from pathlib import Path

import sqlalchemy
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC
lazy import fasttext
lazy from bornrule.sql import BornClassifierSQL
lazy from river import naive_bayes

from benchmarks.bench import Documents

UNSPACED = re.compile("[\u0e01-\u0e5b\u3041-\u30ff\u4e00-\u9fff]")
words = CountVectorizer().build_analyzer()


class ScikitLearn:
    pipeline: Pipeline
    learn_one = None

    def fit(self, documents: Documents) -> None:
        self.pipeline = self.build("".join(text for text, _ in documents[:100]))
        self.pipeline.fit([text for text, _ in documents], [label for _, label in documents])

    def build(self, sample: str) -> Pipeline:
        return make_pipeline(CountVectorizer(), MultinomialNB())

    def predict(self, texts: list[str]) -> list[str]:
        return list(self.pipeline.predict(texts))


class Svm(ScikitLearn):
    def build(self, sample: str) -> Pipeline:
        is_unspaced = len(UNSPACED.findall(sample)) > len(sample) / 4
        terms = {"analyzer": "char", "ngram_range": (1, 3)} if is_unspaced else {"ngram_range": (1, 2)}
        return make_pipeline(TfidfVectorizer(sublinear_tf=True, **terms), LinearSVC(random_state=0))


class Born:
    def __init__(self, url: str) -> None:
        self.engine = sqlalchemy.create_engine(url)
        self.model = BornClassifierSQL(engine=self.engine, type_class=sqlalchemy.String)

    def fit(self, documents: Documents) -> None:
        self.model.fit([Counter(words(text)) for text, _ in documents], [label for _, label in documents])

    def learn_one(self, text: str, label: str) -> None:
        self.model.partial_fit([Counter(words(text))], [label])

    def predict(self, texts: list[str]) -> list[str]:
        return self.model.predict([Counter(words(text)) for text in texts])


class River:
    def fit(self, documents: Documents) -> None:
        self.model = naive_bayes.MultinomialNB()
        for document in documents:
            self.learn_one(*document)

    def learn_one(self, text: str, label: str) -> None:
        self.model.learn_one(Counter(words(text)), label)

    def predict(self, texts: list[str]) -> list[str]:
        return [self.model.predict_one(Counter(words(text))) for text in texts]


class FastText:
    learn_one = None

    def __init__(self, folder: Path) -> None:
        self.file = folder / "fasttext.txt"

    def fit(self, documents: Documents) -> None:
        self.file.write_text("".join(f"__label__{label} {' '.join(words(text))}\n" for text, label in documents))
        self.model = fasttext.train_supervised(
            str(self.file), epoch=25, lr=0.5, wordNgrams=2, dim=50, thread=2, verbose=0
        )

    def predict(self, texts: list[str]) -> list[str]:
        labels, _ = self.model.predict([" ".join(words(text)) for text in texts])
        return [best.removeprefix("__label__") for (best,) in labels]


def accuracy(predicted: list[str], test: Documents) -> float:
    return sum(answer == label for answer, (_, label) in zip(predicted, test, strict=True)) / len(test)
