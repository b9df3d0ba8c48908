import json
from pathlib import Path

from tests.cli.support import write


def test_evaluate_reports_in_text_json_and_html(cli, trained):
    write("test.csv", "text,label\ntheorem,1\nelection,2\nelection,3\n")
    text = cli("evaluate", "test.csv", "--html", "report.html").stdout
    assert "3 (2 correct, 1 incorrect)" in text
    assert "True \\ Predicted" in text
    assert "66.7%" in Path("report.html").read_text()
    report = cli.json("evaluate", "test.csv")
    assert (report["documents"], report["correct"], report["confusion"]["3"]["2"]) == (3, 2, 1)
    assert {"accuracy", "macro_f1", "ece", "classes"} <= report.keys()


def test_explain_audit_and_relabel(cli, sql, trained):
    lines = cli("explain", "--text", "election law market").stdout.splitlines()
    assert lines[0].startswith("2 (")
    assert lines.index("") < next(n for n, line in enumerate(lines) if line.startswith("Against, for 3"))
    sql.learn([("government election law now", "2"), ("government election law today", "3")])
    suspect = json.loads(cli("audit", "--json").stdout.splitlines()[0])
    assert (suspect["text"], suspect["suggested"]) == ("government election law today", "2")
    cli("relabel", "--key", suspect["key"], "--to", "2")
    assert sql.classes() == {"1": 1, "2": 3, "3": 1}
