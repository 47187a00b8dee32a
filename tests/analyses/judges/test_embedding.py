import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analyses.judges import EmbeddingJudge
from analyses.judges.echo import without_echo
from analyses.judges.encoder import Encoder
from benchmarks import judge_accuracy
from steering import Item, SteeringError

BANK = Item(
    "On Monday he went to the bank to", target_description="side of a river", other_description="money"
)


@pytest.fixture(scope="module")
def judge():
    return EmbeddingJudge()


@pytest.fixture(scope="module")
def sample():
    rows = pd.read_json(judge_accuracy.FIXTURES / "continuations.jsonl", lines=True)
    return rows[rows.source == "model-written"]


def items_of(sample):
    return [
        Item(row.prompt, target_description=row.target, other_description=row.other)
        for row in sample.itertuples()
    ]


def test_making_the_judge_loads_no_model():
    script = "import sys, analyses.judges as j; j.EmbeddingJudge()([], []); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("language", ["en", "fr", "zh", "ja"])
def test_it_agrees_with_the_sample_in_each_language(judge, sample, language):
    rows = sample[sample.language == language]
    assert (rows.label == judge(rows.text.tolist(), items_of(rows))).mean() >= 0.9


def test_any_piece_of_the_prompt_earns_nothing(judge, sample):
    generator = random.Random(0)
    for item in dict.fromkeys(items_of(sample)):
        words = item.prompt.split() if " " in item.prompt else list(item.prompt)
        glue = " " if " " in item.prompt else ""
        pieces = [glue.join(words[generator.randrange(len(words)) :]) for _ in range(5)]
        assert set(judge([item.prompt, *pieces], [item] * 6)) == {"unclear"}


def test_the_ambiguous_word_earns_nothing_though_it_leans_one_way(judge):
    texts = [" bank", " Banks!", " the bank, as he always did"]
    assert judge(texts, [replace(BANK, prompt="")] * 3) == ["other"] * 3
    assert judge(texts, [BANK] * 3) == ["unclear"] * 3
    assert (
        judge(texts, [replace(BANK, prompt=[{"role": "user", "content": BANK.prompt}])] * 3)
        == ["unclear"] * 3
    )


def test_terse_descriptions_work_and_empty_text_is_unclear(judge):
    texts = [" fish in the stream", " withdraw some cash", " do it, I think", "", "..."]
    assert judge(texts, [BANK] * 5) == ["target", "other", "unclear", "unclear", "unclear"]


def test_swapping_the_descriptions_swaps_the_verdicts(judge, sample):
    swapped = sample.rename(columns={"target": "other", "other": "target"})
    opposite = {"target": "other", "other": "target", "unclear": "unclear"}
    texts = sample.text.tolist()
    assert judge(texts, items_of(swapped)) == [
        opposite[verdict] for verdict in judge(texts, items_of(sample))
    ]


def test_similarity_is_the_dot_product_after_the_vague_sentences_are_regressed_out(judge):
    from analyses.judges.embedding import VAGUE_SENTENCES

    texts = ["row a boat", "side of a river", "money", *VAGUE_SENTENCES]
    text, target, other, *vague = judge.encoder.network.encode(texts, normalize_embeddings=True)
    basis = np.array(vague).T
    residual = text - basis @ np.linalg.lstsq(basis, text)[0]
    assert judge.similarities(["row a boat"], [BANK])[0] == pytest.approx(
        [residual @ target, residual @ other], abs=1e-4
    )


def test_the_cache_is_bounded_and_returns_the_right_rows(judge):
    encoder = Encoder("unused", capacity=2)
    encoder.network = judge.encoder.network
    for texts in (["cat", "dog", "cat", "owl"], ["dog", "owl", "cat"]):
        assert encoder(texts) == pytest.approx(
            encoder.network.encode(texts, normalize_embeddings=True), abs=1e-5
        )
        assert len(encoder.known) == 2


def test_echo_removal_keeps_negations_and_longer_words(judge):
    assert without_echo("it was not good, Bats batter", "It was not a bat", list) == "not good, batter"
    assert without_echo("it was not", "It was not a bat", list) == ""
    assert "水果" in without_echo("苹果是水果", "他想到苹果", judge.encoder.segment)
    assert "苹" not in without_echo("苹果是水果", "他想到苹果", judge.encoder.segment)


def test_a_folder_without_a_model_is_explained(tmp_path):
    with pytest.raises(SteeringError, match="Cannot load the judge's model"):
        EmbeddingJudge(str(tmp_path))(["fish"], [BANK])


def test_the_benchmark_fits_no_threshold_on_the_word_that_it_scores():
    # Only a low floor decides the faint word, and only its own rows would ask for one.
    kinds = [("plain", "target", 0.5), ("plain", "unclear", 0.1), ("faint", "target", 0.07)]
    cases = pd.DataFrame(
        [(*kind, half) for kind in kinds for half in (0, 1)], columns=["word", "label", "score", "half"]
    )
    verdicts = judge_accuracy.held_out_verdicts(cases, np.stack([cases.score, 0 * cases.score], axis=1))
    assert verdicts.tolist() == ["target"] * 4 + ["unclear"] * 2
