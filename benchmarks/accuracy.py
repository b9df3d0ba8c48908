"""Accuracy and calibration with default settings, through `nbsql import` and `nbsql evaluate`."""

import json
import random
from collections import Counter
from statistics import mean

from benchmarks.bench import Bench, Documents, corpus_file, corpus_names, heading, load, row
from benchmarks.peers import ScikitLearn, Svm, accuracy

SMALL_TEST = 2000


def corpora(bench: Bench) -> list[str]:
    return bench.options.corpus or corpus_names()


def peer_accuracy(peer: ScikitLearn, training: Documents, test: Documents) -> float:
    peer.fit(training)
    return 100 * accuracy(peer.predict([text for text, _ in test]), test)


def run(bench: Bench) -> None:
    heading("Accuracy (%)", "Corpus", "scikit-learn NB", "Linear SVM", "nbsql untuned", "nbsql", "Calibration error")
    results = []
    for name in corpora(bench):
        bench.reset()
        reports = []
        # The second import adds nothing and then tunes, as the first would have.
        for options in (["--no-tune"], []):
            bench.nbsql("import", corpus_file(name, "train"), *options)
            reports.append(json.loads(bench.nbsql("evaluate", corpus_file(name, "test"), "--json")))
        training, test = load(name, "train"), load(name, "test")
        peers = [peer_accuracy(peer, training, test) for peer in (ScikitLearn(), Svm())]
        results.append([*peers, *(100 * report["accuracy"] for report in reports), reports[1]["ece"]])
        row(name, *(f"{value:.2f}" for value in results[-1][:4]), f"{results[-1][4]:.3f}")
    means = [mean(column) for column in zip(*results, strict=True)]
    row("**Mean**", *(f"{value:.2f}" for value in means[:4]), f"{means[4]:.3f}")


def first_of_each_class(documents: Documents, count: int) -> Documents:
    seen: Counter[str] = Counter()
    return [document for document in documents if seen.update([document[1]]) or seen[document[1]] <= count]


def run_small(bench: Bench) -> None:
    heading("Mean accuracy (%) with little data", "Documents a class", "Linear SVM", "nbsql")
    for count in (10, 30):
        bench.reset()
        theirs, ours = [], []
        for name in corpora(bench):
            training, test = first_of_each_class(load(name, "train"), count), load(name, "test")[:SMALL_TEST]
            bench.nbsql("import", bench.save("train.jsonl", training), "--model", name)
            report = bench.nbsql("evaluate", bench.save("test.jsonl", test), "--model", name, "--json")
            ours.append(100 * json.loads(report)["accuracy"])
            theirs.append(peer_accuracy(Svm(), training, test))
        row(count, f"{mean(theirs):.2f}", f"{mean(ours):.2f}")


def run_audit(bench: Bench) -> None:
    heading("Audit, with 5% of labels flipped", "Corpus", "Flipped among the first 50")
    for name in bench.options.corpus or ("r8_raw", "banking77"):
        bench.reset()
        documents, choose = load(name, "train"), random.Random(0)
        labels = sorted({label for _, label in documents})
        flipped = set(choose.sample(range(len(documents)), len(documents) // 20))
        with (bench.folder / "flipped.jsonl").open("w") as file:
            for number, (text, label) in enumerate(documents):
                given = choose.choice([other for other in labels if other != label]) if number in flipped else label
                print(json.dumps({"id": number, "text": text, "label": given}), file=file)
        bench.nbsql("import", file.name, "--key-column", "id")
        listed = [int(json.loads(line)["key"]) for line in bench.nbsql("audit", "--json").splitlines()]
        row(name, len(flipped.intersection(listed)))
