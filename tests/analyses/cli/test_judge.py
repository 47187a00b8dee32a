import json

import pytest
from sklearn.metrics import cohen_kappa_score
from typer.testing import CliRunner

from analyses.cli import app
from steering import SteeringError
from tests.endpoint_server import Reply, serve


@pytest.fixture
def steer_judge(tmp_path):
    def run(table, *options):
        (tmp_path / "rows.csv").write_text(table, encoding="utf-8")
        arguments = ["judge", str(tmp_path / "rows.csv"), "-o", str(tmp_path / "out.jsonl"), *options]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        lines = (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()
        return result.output, [json.loads(line) for line in lines]

    return run


def test_the_default_judge_adds_a_verdict_and_keeps_the_columns(steer_judge):
    _, rows = steer_judge(
        "id,prompt,text,target,other\n"
        "007,,他在河边钓鱼,side of a river,money\n"
        "008,,pay in a cheque,side of a river,money\n"
        "009,He went to the bank,the bank,side of a river,money\n"
        "010,,,side of a river,money\n"
    )
    assert [row["verdict"] for row in rows] == ["target", "other", "unclear", "unclear"]
    assert (rows[0]["id"], rows[0]["text"]) == ("007", "他在河边钓鱼")
    assert rows[0]["judge"].startswith("embedding")


def test_agreement_covers_the_rows_with_a_readable_label(steer_judge):
    texts = ["Emma", "Emma", "Bob", "Bob", "nobody", "Emma", "Bob"]
    labels = ["target", "Target", "other", "target", "unclear", "", "1"]
    table = "".join(f"{text},Emma,Bob,{label}\n" for text, label in zip(texts, labels, strict=True))
    output, rows = steer_judge("text,target,other,label\n" + table, "--judge", "names")
    kappa = cohen_kappa_score([label.lower() for label in labels[:5]], [row["verdict"] for row in rows[:5]])
    assert "labels: 4 of 5, 80.0% (95% interval 37.6% to 96.4%)" in output
    assert "decides: 3 of 4" in output
    assert f"kappa: {kappa:.2f}" in output
    assert "row 8" in output


def test_a_failed_judgement_is_null_counted_and_left_out_of_agreement(steer_judge):
    table = "text,target,other,label\nfine,river,money,unclear\nbroken,river,money,target\n"
    with serve(lambda request: Reply(status=400) if "broken" in request.prompt else "unclear") as server:
        output, rows = steer_judge(table, "--judge-url", server.url, "--judge-model", "m")
    assert [row["verdict"] for row in rows] == ["unclear", None]
    assert "1 failed" in output
    assert "labels: 1 of 1" in output


def test_nothing_is_written_when_every_judgement_fails(steer_judge, tmp_path):
    with serve(["no idea"]) as server, pytest.raises(SteeringError, match="Every judgement"):
        steer_judge("text,target,other\na,b,c\n", "--judge-url", server.url, "--judge-model", "m")
    assert not (tmp_path / "out.jsonl").exists()


def test_an_output_is_replaced_only_on_request(steer_judge):
    steer_judge("text,target,other\nEmma,Emma,Bob\n", "--judge", "names")
    table = "text,target,other\nBob,Emma,Bob\n"
    with pytest.raises(SteeringError, match="already exists"):
        steer_judge(table, "--judge", "names")
    assert steer_judge(table, "--judge", "names", "--overwrite")[1][0]["verdict"] == "other"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("text,target,rival\na,b,c\n", [], "no column named other"),
        ("text,target,other\na,b,\n", [], "row 2: other is empty"),
        ("text,target,other\na,b,b\n", [], "row 2: target and other are the same"),
        ("text,target,other\na,b,c\n", ["--judge-model", "m"], "goes with --judge-url"),
        ("text,target,other\na,b,c\n", ["--judge-url", "http://127.0.0.1/v1"], "needs a model"),
    ],
)
def test_mistakes_are_named(steer_judge, table, options, message):
    with pytest.raises(SteeringError, match=message):
        steer_judge(table, *options)
