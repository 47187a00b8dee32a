import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import mannwhitneyu

from analyses.judges import EmbeddingJudge
from analyses.probes import Subject, probe
from analyses.results import Results, load_results, save_results
from analyses.timing import timing
from steering import Item, Model, Steer, SteeringError, save_vectors
from steering.tasks.unrelated import unrelated_texts
from steering.vectors import Vector
from tests.models import plain_residuals, tiny_module

CONCEPT = [f"{name} walked to the {place}" for name in ("He", "Bob", "She") for place in ("river", "bank")]
UNRELATED = [text[:24] for text in unrelated_texts("en")[:8]]
ITEM = Item("He saw the bank", target_description="river", other_description="money")


def random_steer(seed, sign=1):
    direction = sign * np.random.default_rng(seed).standard_normal(32, dtype=np.float32)
    return Steer(Vector({"concept": f"noun {seed}"}, "", "", {1: direction}, {}), 1)


def test_separation_is_the_auc_of_mean_projections_past_position_0():
    module, tokenizer = tiny_module("qwen2")  # No BOS, so position 0 is a word.

    def plain(seed, text):
        direction = torch.tensor(random_steer(seed).direction(1))
        return plain_residuals(module, tokenizer(text)["input_ids"])[1, 1:] @ direction / direction.norm()

    def auc(seed):
        sides = ([plain(seed, text).mean().item() for text in texts] for texts in (CONCEPT, UNRELATED))
        return mannwhitneyu(*sides).statistic / len(CONCEPT) / len(UNRELATED)

    subjects = [Subject(9 if seed == 1 else 4, random_steer(seed), CONCEPT, UNRELATED) for seed in range(5)]
    summary, projections, promoted = probe(Model(module, tokenizer), subjects)
    assert summary[["trial", "separation_groups"]].to_numpy().tolist() == [[4, 4], [9, 6]]
    assert summary["separation"].tolist() == pytest.approx([np.mean([*map(auc, (0, 2, 3, 4))]), auc(1)])
    assert summary.eval("0 <= separation_low <= separation <= separation_high <= 1").all()

    shown = projections.query("trial == 9 and kind == 'concept' and text == 1")
    background = torch.cat([plain(1, text) for text in UNRELATED]).numpy()
    expected = np.array([np.nan, *plain(1, CONCEPT[1])])
    assert "".join(shown["token"]) == CONCEPT[1]
    np.testing.assert_allclose(shown["projection"], expected, atol=1e-4)
    np.testing.assert_allclose(
        shown["standardized"], (expected - background.mean()) / background.std(), atol=1e-4
    )
    assert promoted.groupby(["trial", "concept"]).size().to_dict() == {
        (trial, f"noun {seed}"): 10 for trial, seed in [(4, 0), (4, 2), (4, 3), (9, 1)]
    }


def test_the_opposite_vector_mirrors_separation_and_equal_texts_give_chance(tiny_model):
    subjects = [Subject(sign, random_steer(0, sign), CONCEPT, UNRELATED) for sign in (1, -1)]
    summary, _, _ = probe(tiny_model, [*subjects, Subject(2, random_steer(0), UNRELATED, UNRELATED)])
    forward, backward, equal = summary.to_dict("records")
    assert forward["separation"] == pytest.approx(1 - backward["separation"])
    assert forward["separation_low"] == pytest.approx(1 - backward["separation_high"])
    assert equal["separation_low"] < equal["separation"] == 0.5 < equal["separation_high"]


def test_the_tables_survive_a_run_folder(tiny_model, tiny_vectors, tmp_path):
    subject = Subject(0, Steer(tiny_vectors, 1), ["川の\0そば\n", *CONCEPT], UNRELATED)
    summary, projections, promoted = probe(tiny_model, [subject])
    (tmp_path / "study.toml").touch()
    save_vectors(tiny_vectors, tmp_path / "vectors.nc")
    outcomes, empty = pd.DataFrame({"trial": [0]}), pd.DataFrame()
    save_results(
        Results(tmp_path, {}, {}, tiny_vectors, summary, outcomes, empty, empty, projections, promoted)
    )
    stored = load_results(tmp_path)
    for ours, theirs in [
        (summary, stored.trials),
        (projections, stored.projections),
        (promoted, stored.promoted),
    ]:
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_like=True)


def test_a_subject_needs_both_kinds_of_text():
    with pytest.raises(SteeringError, match="unrelated texts"):
        Subject(0, random_steer(0), CONCEPT, [])


class LastKeyword:
    name = "last keyword"

    def __init__(self):
        self.calls = []

    def __call__(self, texts, items):
        self.calls.append(texts)
        return [self.verdict(text) for text in texts]

    def verdict(self, text):
        keywords = {"river": "target", "川": "target", "money": "other", "maybe": "unclear", "fail": None}
        last = max(keywords, key=text.rfind)
        return keywords[last] if last in text else "unclear"


def test_timing_finds_where_the_concept_enters_in_one_judge_call():
    cases = {
        "river a b c d e f g": (0, 1),
        "a b c d e f g river": (7 / 8, 1),
        "money a maybe b river c d e": (4 / 8, 0.5),
        "river a b maybe c d river e": (6 / 8, 0.5),
        "a b c d e f g h i j k l river m n o": (12 / 16, 1),
        "river": (0, 1),
        "彼は川へ行きたい": (2 / 8, 1),
        "river a b money": (np.nan, np.nan),
        "a fail b river": (np.nan, np.nan),
        "river river river river river": (np.nan, np.nan),
        " \n": (np.nan, np.nan),
        None: (np.nan, np.nan),
    }
    judge = LastKeyword()
    table = timing(list(cases), [ITEM] * len(cases), judge)
    np.testing.assert_allclose(table[["onset", "abruptness"]], list(cases.values()))
    assert len(judge.calls) == 1


def test_a_graded_judge_tells_a_ramp_from_a_jump(monkeypatch):
    def similarities(self, texts, items):
        return np.array([[0.1 * text.count("wet") + 0.4 * text.count("river"), 0] for text in texts])

    monkeypatch.setattr(EmbeddingJudge, "similarities", similarities)
    table = timing(["wet a wet b wet c wet d", "a b river c d e f g"], [ITEM] * 2, EmbeddingJudge(floor=0.15))
    np.testing.assert_allclose(table, [[0.25, 0.25], [0.25, 1]])


def test_no_text_asks_no_judge():
    judge = LastKeyword()
    assert timing([], [], judge).columns.tolist() == ["onset", "abruptness"]
    assert judge.calls == []
