import json

import pytest
from typer.testing import CliRunner

from analyses.cli import app
from steering import SteeringError, read_items, read_pairs
from tests.endpoint_server import serve
from tests.steering.drafting.writer import drafter, translator

DRAFT = [
    "draft",
    "a riverside",
    "a lender",
    "--word",
    "bank",
    "--count",
    "3",
    "--item-count",
    "4",
    "-o",
    "bank",
]
TRANSLATE = ["translate", "en.csv", "--language", "fr", "-o", "fr.jsonl"]
FRENCH = translator({"I am": "Je suis", "glad": "ravi", "sad": "triste", "tall": "grand", "short": "petit"})


@pytest.fixture
def steer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "en.csv").write_text("positive,negative\nI am glad,I am sad\nI am tall\x1b[2J,I am short\n")

    def run(script, *arguments, typed=""):
        with serve(script) as server:
            run.requests = server.requests
            endpoint = ["--url", server.url, "--model", "scribe"]
            return CliRunner().invoke(app, [*arguments, *endpoint], input=typed, catch_exceptions=False)

    return run


def test_a_review_stops_goes_back_and_resumes_without_new_requests(steer, tmp_path):
    stopped = steer(drafter, *DRAFT, typed="k\nwhat\nk\nb\nd\ns\n")
    assert stopped.exit_code == 1 and "5 of 7 drafts are still to review" in stopped.output
    assert not (tmp_path / "bank/pairs.jsonl").exists()
    assert "4 of 7 drafts" in steer(drafter, *DRAFT, typed="keep\n").output
    assert steer(drafter, *DRAFT, typed="k\n" * 4).exit_code == 0
    assert steer.requests == []
    assert [pair.positive.split()[0] for pair in read_pairs("bank/pairs.jsonl")] == ["The", "We"]
    assert [item.concept for item in read_items("bank/items.jsonl")] == ["bank"] * 4
    assert (tmp_path / "bank/items.jsonl").read_text().count("model-written by scribe; kept in review") == 4


def test_finished_files_are_replaced_only_when_asked(steer, tmp_path):
    steer(drafter, *DRAFT, "--no-review")
    (tmp_path / "bank/pairs.jsonl").write_text("edited")
    with pytest.raises(SteeringError, match="already exists"):
        steer(drafter, *DRAFT, "--no-review")
    assert (tmp_path / "bank/pairs.jsonl").read_text() == "edited"
    steer(drafter, *DRAFT, "--no-review", "--overwrite")
    assert (len(read_pairs("bank/pairs.jsonl")), steer.requests) == (3, [])


def test_a_translation_lines_up_with_the_originals_beside_it(steer, tmp_path):
    result = steer(FRENCH, *TRANSLATE, typed="k\nd\n")
    french, english = (json.loads((tmp_path / name).read_text()) for name in ("fr.jsonl", "fr.source.jsonl"))
    assert (french["negative"], english["negative"]) == ("Je suis triste", "I am sad")
    assert french["group"] == english["group"] == "row-2"
    assert "provenance" not in english and "scribe" in french["provenance"]
    assert "Kept 1 of 2 rows" in result.output and "tall\\x1b[2J" in result.output


def test_the_input_is_never_the_output(steer):
    with pytest.raises(SteeringError, match="is the file to translate"):
        steer(FRENCH, "translate", "fr.source.jsonl", "--language", "fr", "-o", "fr.jsonl", "--overwrite")


@pytest.mark.parametrize("arguments", [DRAFT, TRANSLATE])
def test_there_is_no_default_host(steer, arguments):
    result = CliRunner().invoke(app, [*arguments, "--model", "scribe"])
    assert result.exit_code == 2 and "url" in result.output
