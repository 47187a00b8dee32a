"""The engine against a plain forward hook, one prompt at a time."""

import itertools

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from steering import Item, Model, Steer, extract
from steering.generation import generate_items
from steering.scoring import score_items
from steering.tokens import POSITIONS
from tests.models import KINDS, plain_generate, plain_prompt_score, plain_residuals, plain_score, tiny_module

PREAMBLE = "Bob paid Emma, so the manager punished Bob.\n"
ITEMS = [
    Item("He walked to the bank and", " fished", " paid", span="bank"),
    Item("He walked to the bank and", " fished", " paid", span="bank"),
    Item("He walked to the bank", " and the river", " and the money", span="He"),
    Item("Wilhelmina hit Bob, so Wilhelmina", " cried", " ran", span="Wilhelmina", preamble=PREAMBLE),
    Item("Emma hit Bob, so the manager punished", " Bob", " Emma", span="punished", preamble=PREAMBLE),
    Item("他走到河岸", "钓鱼", "取钱", span="河岸"),
    Item("鶏を見た", "。", "が", span="鶏"),
    Item("He", " walked", " paid", span="He"),
]
PAIRS = [
    ("He walked to the river bank", "He walked to the money bank"),
    ("He walked to the river bank", "He walked to the money bank"),
    ("He walked", "He walked to the bank and paid"),
    ("Wilhelmina hit Bob, so Wilhelmina", "Emma hit Bob, so Wilhelmina"),
    ("他走到河岸", "他走到银行"),
    ("鶏を見た", "鶏を食べた"),
]


@pytest.fixture(scope="module", params=itertools.product(KINDS, ["sdpa", "eager", "folder"]), ids="-".join)
def pair_of_models(request, tmp_path_factory):
    """The product's model, and a separate copy that nnsight has never touched."""
    kind, attention = request.param
    if attention != "folder":
        return Model(*tiny_module(kind, attention)), tiny_module(kind, attention)[0]
    # Only a model that the product loads itself gets its CPU kernels.
    folder, (module, tokenizer) = tmp_path_factory.mktemp(kind), tiny_module(kind)
    module.save_pretrained(folder)
    return Model(folder, tokenizer, dtype="float32", device="cpu"), module


@pytest.fixture(params=["one pack", "small packs", "as on a server"])
def models(request, pair_of_models, monkeypatch):
    if request.param != "one pack":
        monkeypatch.setattr(pair_of_models[0].backend, "pack_tokens", 48)
    if request.param == "as on a server":
        monkeypatch.setattr("transformers.DynamicCache", None)
    return pair_of_models


def steers(vectors, last):
    settings = [
        (0, "add"),
        (last, "add"),
        ([0, last - 1], "project"),
        (last - 1, "add"),
        ([last - 1, last], "add"),
    ]
    rotated = [
        Steer(vectors, layer, 1.5, op, mode) for mode, (layer, op) in zip(POSITIONS, settings, strict=True)
    ]
    return [None, *rotated, Steer(vectors, last, -1, "project"), Steer(vectors, 0, 2, positions="span")]


def check_vectors(model, module):
    def last(text):
        return plain_residuals(module, model.tokenizer(text)["input_ids"])[:, -1]

    expected = torch.stack([last(a) - last(b) for a, b in PAIRS]).mean(0).numpy()
    vectors = extract(model, PAIRS)
    error = np.linalg.norm(vectors["direction"].squeeze().values - expected, axis=-1)
    assert (error <= 1e-4 * np.linalg.norm(expected, axis=-1)).all()
    return vectors


def check_scores(model, module, requests):
    scores = score_items(model, requests, prompts=True)
    for side in ("target", "other"):
        expected = [
            plain_score(module, model.tokenizer, item, getattr(item, side), steer) for item, steer in requests
        ]
        np.testing.assert_allclose(getattr(scores, side), expected, rtol=1e-4)
    expected, tokens = zip(*(plain_prompt_score(module, model.tokenizer, *r) for r in requests), strict=True)
    np.testing.assert_allclose(scores.prompt, expected, rtol=1e-4)
    assert scores.prompt_tokens.tolist() == list(tokens)


def test_vectors_and_scores_equal_the_plain_hook(models):
    model, module = models
    vectors = check_vectors(model, module)
    check_scores(model, module, list(itertools.product(ITEMS, steers(vectors, 2))))


def test_greedy_text_equals_an_argmax_loop_when_some_rows_end_early(models, monkeypatch):
    model, module = models
    stops = list(range(5, 30))
    monkeypatch.setattr(model, "stop_tokens", stops)
    requests = list(itertools.product(ITEMS, steers(extract(model, PAIRS), 2)))[::3]
    expected = [plain_generate(module, model.tokenizer, item, steer, 11, stops) for item, steer in requests]
    assert generate_items(model, requests, 11) == expected
    assert generate_items(model, requests[1:2], 11) == expected[1:2]
    assert min(map(len, expected)) < 6 < max(map(len, expected))


def test_a_real_model_equals_the_plain_hook(smol):
    module = AutoModelForCausalLM.from_pretrained(smol.name, dtype=torch.float32)
    vectors = check_vectors(smol, module)
    requests = list(zip(ITEMS, steers(vectors, 29), strict=True))
    check_scores(smol, module, requests)
    expected = [plain_generate(module, smol.tokenizer, item, steer, 4) for item, steer in requests]
    assert generate_items(smol, requests, 4) == expected


def test_a_real_chat_ends_at_its_stop_token(smol):
    messages = [{"role": "user", "content": "What is the capital of France? One word."}]
    text = smol.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    expected = plain_generate(smol.nnsight._module, smol.tokenizer, Item(text), None, 20)
    assert smol.generate([messages, "Once upon"], max_new_tokens=20)[0] == expected
    assert len(smol.tokenizer(expected)["input_ids"]) < 20


def test_one_steers_overflow_does_not_spoil_its_neighbours(tiny_model):
    model, module = tiny_model, tiny_module()[0]
    vectors = extract(model, PAIRS)
    sound, huge = Steer(vectors, 0, 1.5), Steer(vectors, 0, 3e38)
    requests = list(itertools.product(ITEMS[1:3], [huge, sound]))
    scores = score_items(model, requests).target
    expected = [plain_score(module, model.tokenizer, item, item.target, sound) for item in ITEMS[1:3]]
    np.testing.assert_allclose(scores, [np.nan, expected[0], np.nan, expected[1]], rtol=1e-4)
    expected = [plain_generate(module, model.tokenizer, item, sound, 3) for item in ITEMS[1:3]]
    assert generate_items(model, requests, 3) == [None, expected[0], None, expected[1]]
