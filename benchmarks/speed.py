"""20 Newsgroups, from raw text to label, beside bornrule on the same server and three in-memory classifiers."""

import pickle
import subprocess
import sys
from collections import defaultdict
from functools import partial

from benchmarks.bench import Bench, corpus_file, duration, heading, load, row, seconds, taking_turns
from benchmarks.peers import Born, FastText, River, ScikitLearn, Svm, accuracy

METHODS = ("multinomial", "weighted")
SINGLE_DOCUMENTS = 300
LOAD_AND_PREDICT = (
    "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).predict([open(sys.argv[2]).read()])[0])"
)


def run(bench: Bench) -> None:
    training, test = load("20news", "train"), load("20news", "test")
    texts = [text for text, _ in test]
    times: dict[str, dict[str, float]] = defaultdict(dict)
    accuracies = {}
    bench.reset()

    born = Born(bench.url)
    in_memory = {"scikit-learn NB": ScikitLearn(), "Linear SVM": Svm()}
    if not bench.options.database_peers_only:
        in_memory |= {"river": River(), "fastText": FastText(bench.folder)}
    for name, peer in {"bornrule": born, **in_memory}.items():
        times["import"][name] = seconds(peer.fit, training)
        if peer is born or isinstance(peer, Svm):  # each method right after the peer that it is measured against
            method = METHODS[peer is not born]
            bench.nbsql("models", "create", method, "--method", method)
            times["import"][method] = seconds(bench.nbsql, "import", corpus_file("20news", "train"), "--model", method)
    born.model.deploy()
    bench.sql.execute("VACUUM ANALYZE")

    jobs = {method: partial(bench.classify, model=method) for method in METHODS}
    jobs |= {
        name: lambda text, peer=peer: peer.predict([text]) for name, peer in {"bornrule": born, **in_memory}.items()
    }
    times["one"] = taking_turns(jobs, texts[:SINGLE_DOCUMENTS])

    for method in METHODS:
        answers: list[str] = []
        command = ("classify", "--batch", corpus_file("20news", "test"), "--model", method)
        times["batch"][method] = seconds(lambda: answers.extend(bench.nbsql(*command).splitlines()))  # noqa: B023
        accuracies[method] = accuracy(answers, test)
    for name, peer in {"bornrule": born, **in_memory}.items():
        answers = []
        times["batch"][name] = seconds(lambda: answers.extend(peer.predict(texts)))  # noqa: B023
        accuracies[name] = accuracy(answers, test)

    times["command"] = _whole_commands(bench, in_memory["scikit-learn NB"], texts[0])

    born.model.undeploy()
    jobs = {method: lambda document, method=method: bench.learn(*document, model=method) for method in METHODS}
    for name, peer in {"bornrule": born, **in_memory}.items():
        if peer.learn_one:
            jobs[name] = lambda document, peer=peer: peer.learn_one(*document)
    times["learn"] = taking_turns(jobs, test[:SINGLE_DOCUMENTS])
    born.engine.dispose()
    _report(times, accuracies, [*METHODS, "bornrule", *in_memory])


def _whole_commands(bench: Bench, peer: ScikitLearn, text: str) -> dict[str, float]:
    document, saved = bench.folder / "document.txt", bench.folder / "model.pickle"
    document.write_text(text)
    saved.write_bytes(pickle.dumps(peer.pipeline))
    jobs = {name: lambda path, name=name: bench.nbsql("classify", path, "--model", name) for name in METHODS}
    script = [sys.executable, "-c", LOAD_AND_PREDICT, saved]
    jobs["scikit-learn NB"] = lambda path: subprocess.run([*script, path], check=True, capture_output=True)
    return taking_turns(jobs, [document] * 9, turn=1)


def _report(times: dict[str, dict[str, float]], accuracies: dict[str, float], names: list[str]) -> None:
    jobs = {
        "one": ("Classify one, median", "bornrule", "bornrule"),
        "learn": ("Learn one, committed", "bornrule", "bornrule"),
        "batch": ("Classify 7,532", "bornrule", "bornrule"),
        "import": ("Import 11,314", "bornrule", "Linear SVM"),
        "command": ("Whole command", "scikit-learn NB", "scikit-learn NB"),
    }
    heading("Times", "Job", *names)
    for job, (title, *_) in jobs.items():
        row(title, *(duration(times[job].get(name)) for name in names))
    row("Accuracy", *(f"{accuracies[name]:.1%}" if name in accuracies else "" for name in names))
    heading("Times as fast as the peer", "Job", *METHODS)
    for job, (title, *peers) in jobs.items():
        pairs = zip(METHODS, peers, strict=True)
        row(title, *(f"{times[job][peer] / times[job][method]:.1f}x {peer}" for method, peer in pairs))
