"""What judging keeps between runs, and what it must not."""

import json
from dataclasses import replace

import pytest
import torch
from sentence_transformers import SentenceTransformer

from analyses.benchmarks import Problem, run_math
from analyses.judges import EmbeddingJudge, EndpointJudge, as_judge
from analyses.judges.encoder import shared_encoder
from analyses.stored import BATCH
from analyses.timing import timing
from analyses.verdicts import judge_once
from steering import Item, SteeringError
from steering.endpoint import Endpoint
from tests.endpoint_server import serve

ITEM = Item("He went to the bank", target_description="river", other_description="money")
TEXTS = [f"text {number}" for number in range(3 * BATCH)]


class Parity:
    """Remembers what it was asked, and is interrupted once it has judged `patience` texts."""

    name, fingerprint = "parity", 1

    def __init__(self, patience=None):
        self.asked, self.patience = [], patience

    def __call__(self, texts, items):
        if self.patience is not None and len(self.asked) + len(texts) > self.patience:
            raise KeyboardInterrupt
        self.asked += texts
        return ["target" if int(text[-1]) % 2 else "other" for text in texts]


def judged(judge, folder, texts=TEXTS, item=ITEM):
    return judge_once(judge, texts, [item] * len(texts), folder)


@pytest.fixture
def embedder(tiny_folder, tmp_path):
    """The tiny model as an embedding model, in a folder that a test may rewrite."""
    network = SentenceTransformer(str(tiny_folder), device="cpu")
    network.tokenizer.pad_token = network.tokenizer.eos_token
    network.save(str(tmp_path / "embedder"), create_model_card=False)
    return network, str(tmp_path / "embedder")


def test_an_interruption_or_a_damaged_file_costs_one_batch(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        judged(Parity(patience=2 * BATCH + 5), tmp_path)
    assert judged(judge := Parity(), tmp_path) == ["other", "target"] * (len(TEXTS) // 2)
    assert judge.asked == TEXTS[2 * BATCH :]
    next(tmp_path.rglob("*.json")).write_text('{"cut')
    assert judged(judge := Parity(), tmp_path) == ["other", "target"] * (len(TEXTS) // 2)
    assert len(judge.asked) == BATCH


def test_only_a_changed_text_item_or_version_is_judged_again(tmp_path, monkeypatch):
    judged(Parity(), tmp_path, ["a 1"])
    judge = Parity()
    judged(judge, tmp_path, ["a 1", "b 1", "b 1"])
    judged(judge, tmp_path, ["a 1"], replace(ITEM, language="fr"))
    monkeypatch.setattr("analyses.stored.JUDGING_VERSION", 0)
    judged(judge, tmp_path, ["b 1"])
    assert judge.asked == ["b 1", "a 1", "b 1"]


def test_a_function_may_change_unseen_so_its_verdicts_are_not_kept(tmp_path):
    answers = ["target"]
    judge = as_judge(lambda text, target, other: answers[0])
    assert judged(judge, tmp_path, ["a"]) == ["target"]
    answers[0] = "other"
    assert judged(judge, tmp_path, ["a"]) == ["other"]


def test_an_endpoint_is_asked_again_only_after_a_failure_or_for_another_model(tmp_path):
    with serve(["no idea", "unclear"]) as server:
        verdicts = [judged(EndpointJudge(Endpoint(server.url, name)), tmp_path, ["a"]) for name in "mmmn"]
    assert verdicts == [[None], ["unclear"], ["unclear"], ["unclear"]]
    assert [request.body["model"] for request in server.requests] == ["m", "m", "n"]


def test_embedded_judgements_are_kept_until_the_folder_holds_other_weights(tmp_path, embedder, monkeypatch):
    network, folder = embedder
    asked, similarities = [], EmbeddingJudge.similarities
    monkeypatch.setattr(EmbeddingJudge, "similarities", lambda *call: asked.append(1) or similarities(*call))

    def in_a_new_process():
        shared_encoder.cache_clear()
        judge = EmbeddingJudge(folder)
        judged(judge, tmp_path, ["fish"])
        timing(["fish swim"], [ITEM], judge, tmp_path)
        return len(asked)

    assert [in_a_new_process(), in_a_new_process()] == [2, 2]
    with torch.no_grad():
        next(network.parameters()).neg_()
    network.save(folder, create_model_card=False)
    assert in_a_new_process() == 4


def test_a_judges_folder_cannot_bring_its_own_code(tmp_path, embedder):
    (tmp_path / "embedder" / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    modules = [{"idx": 0, "name": "0", "path": "", "type": "own.Module"}]
    (tmp_path / "embedder" / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(SteeringError, match="Cannot load the judge's model"):
        EmbeddingJudge(embedder[1])(["fish"], [ITEM])
    assert not (tmp_path / "ran").exists()


def test_math_is_graded_again_only_where_the_expected_answer_changed(tiny_model, tmp_path, monkeypatch):
    graded = []
    monkeypatch.setattr(
        "analyses.benchmarks.running.grade_math", lambda _, answer: bool(graded.append(answer))
    )
    with tiny_model.storing(tmp_path):
        for answer in "778":
            run_math(tiny_model, [Problem("1", "3 + 4?", "7", answer)], {"plain": None}, max_new_tokens=1)
    assert graded == ["7", "8"]
