"""20 Newsgroups, from raw text to label, beside bornrule on the same server and three in-memory classifiers."""

import pickle
import statistics
import subprocess
import sys
from collections import defaultdict
from functools import partial

from benchmarks.bench import Bench, Documents, corpus_file, duration, heading, load, row, seconds, taking_turns
from benchmarks.peers import Born, FastText, River, ScikitLearn, Svm, accuracy

METHODS = ("multinomial", "weighted")
# Each method right after the peer that it is measured against.
IMPORTED_AFTER = {"bornrule": "multinomial", "Linear SVM": "weighted"}
SINGLE_DOCUMENTS = 300
LOAD_AND_PREDICT = (
    "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).predict([open(sys.argv[2]).read()])[0])"
)


def run(bench: Bench) -> None:
    training, test = load("20news", "train"), load("20news", "test")
    texts = [text for text, _ in test]
    born = Born(bench.url)
    peers = {"bornrule": born, "scikit-learn NB": ScikitLearn(), "Linear SVM": Svm()}
    if not bench.options.database_peers_only:
        peers |= {"river": River(), "fastText": FastText(bench.folder)}

    times = {"import": _imports(bench, peers, training)}
    born.model.deploy()
    bench.sql.execute("VACUUM ANALYZE")

    jobs = {method: partial(bench.classify, model=method) for method in METHODS}
    jobs |= {name: lambda text, peer=peer: peer.predict([text]) for name, peer in peers.items()}
    times["one"] = taking_turns(jobs, texts[:SINGLE_DOCUMENTS])
    times["batch"], answers = _batches(bench, peers, texts)
    times["command"] = _whole_commands(bench, peers["scikit-learn NB"], texts[0])

    born.model.undeploy()
    jobs = {method: lambda document, method=method: bench.learn(*document, model=method) for method in METHODS}
    for name, peer in peers.items():
        if peer.learn_one:
            jobs[name] = lambda document, peer=peer: peer.learn_one(*document)
    times["learn"] = taking_turns(jobs, test[:SINGLE_DOCUMENTS])
    born.engine.dispose()
    _report(times, {name: accuracy(labels, test) for name, labels in answers.items()}, [*METHODS, *peers])


def _imports(bench: Bench, peers: dict, training: Documents) -> dict[str, float]:
    samples = defaultdict(list)
    for _ in range(bench.options.rounds):
        bench.reset()
        for name, peer in peers.items():
            samples[name].append(seconds(peer.fit, training))
            if method := IMPORTED_AFTER.get(name):
                bench.nbsql("models", "create", method, "--method", method)
                samples[method].append(seconds(bench.nbsql, "import", corpus_file("20news", "train"), "-m", method))
    return {name: statistics.median(values) for name, values in samples.items()}


def _batches(bench: Bench, peers: dict, texts: list[str]) -> tuple[dict[str, float], dict[str, list[str]]]:
    answers = {}

    def classify(name: str, _: object) -> None:
        command = ("classify", "--batch", corpus_file("20news", "test"), "--model", name)
        answers[name] = peers[name].predict(texts) if name in peers else bench.nbsql(*command).splitlines()

    jobs = {name: partial(classify, name) for name in [*METHODS, *peers]}
    return taking_turns(jobs, range(bench.options.rounds), turn=1), answers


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
