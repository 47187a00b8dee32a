import sys

import pytest

from analyses.judges import EmbeddingJudge, NameJudge, as_judge
from steering import Item, SteeringError

ITEM = Item("He went to the bank", target_description="river", other_description="money")


def by_keyword(text, target, other):
    return "target" if target in text else "other" if other in text else "unclear"


def test_the_name_judge_reads_each_items_own_names():
    items = [Item("", " Emma", " Bob"), Item("", " Bob", " Emma"), Item("", " Ann", " Tom")]
    assert as_judge("names")([" Emma."] * 3, items) == ["target", "other", "unclear"]


def test_a_function_gets_the_text_and_both_descriptions():
    judge = as_judge(by_keyword)
    assert judge(["a river", "my money", "hello"], [ITEM] * 3) == ["target", "other", "unclear"]
    assert "by_keyword" in judge.name


def test_an_exception_or_a_wrong_answer_is_missing(caplog):
    answers = {"true": True, "zero": 0, "none": None, "prose": "not target", "loud": " TARGET\n"}
    judge = as_judge(lambda text, target, other: answers[text])
    assert judge(["raises", *answers], [ITEM] * 6) == [None] * 5 + ["target"]
    assert "failed on 5 of 6" in caplog.text
    assert "KeyError" in caplog.text


def test_different_functions_of_one_name_are_different_judges():
    first = as_judge(lambda text, target, other: "target")
    second = as_judge(lambda text, target, other: "other")
    assert first.name != second.name


def test_a_judge_passes_through():
    judge = NameJudge()
    assert as_judge(judge) is judge


def test_a_function_is_found_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my_own_judge.py").write_text("def rule(text, target, other): return 'other'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert as_judge("my_own_judge:rule")(["x"], [ITEM]) == ["other"]


@pytest.mark.parametrize("wrong", ["embeding", "no_such_module:f", "json:absent", 3, EmbeddingJudge, len])
def test_what_is_no_judge_is_refused(wrong):
    with pytest.raises(SteeringError, match="judge"):
        as_judge(wrong)


@pytest.mark.parametrize("judge", ["names", "embedding", by_keyword])
def test_unusable_items_are_an_error_and_not_a_failed_judgement(judge):
    with pytest.raises(SteeringError, match="The item 'bare'"):
        as_judge(judge)(["text"], [Item("bare")])
    with pytest.raises(SteeringError, match="one text for each"):
        as_judge(judge)(["one", "two"], [ITEM])
