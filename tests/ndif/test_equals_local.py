"""Remote results against local ones in float32, in trusted and sandbox mode."""

import itertools

import nnsight
import numpy as np
import pytest
import torch

import traces
from steering import Item, Model, Steer, extract
from steering.calls import Call
from steering.generation import generate_items
from steering.scoring import score_items
from steering.tokens import POSITIONS
from tests.models import SMOL, tiny_module
from tests.traces.test_parity import ITEMS, PAIRS


@pytest.fixture(scope="module")
def vectors(local):
    return extract(local, PAIRS)


def every_steer(vectors):
    modes = itertools.product(["add", "project"], POSITIONS)
    layers = itertools.cycle([0, 1, 2, [0, 2]])
    return [None, *(Steer(vectors, next(layers), 1.5, operator, where) for operator, where in modes)]


def assert_same_scores(remote, local, requests):
    found, expected = (score_items(model, requests, prompts=True) for model in (remote, local))
    for name in ("prompt", "target", "other"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-4)


def assert_same_vectors(found, expected):
    found, expected = found["direction"].values, expected["direction"].values
    assert (np.linalg.norm(found - expected, axis=-1) <= 1e-4 * np.linalg.norm(expected, axis=-1)).all()


def test_the_key_selects_the_mode_and_the_server_lacks_this_product(remote, mode):
    lm = remote.nnsight
    with lm.trace("He walked", remote=True):
        device = nnsight.save([lm.device.type])
    assert device == [{"trusted": "cpu", "sandbox": "meta"}[mode]]
    packages = remote.backend.server.get("/env")["packages"]
    assert "torch" in packages
    assert not {"traces", "steering", "facet-steering", "pandas", "xarray"} & packages.keys()


@pytest.mark.parametrize("aggregator", ["mean", "pca"])
def test_vectors(remote, local, aggregator):
    assert_same_vectors(*(extract(model, PAIRS, aggregator=aggregator) for model in (remote, local)))
    assert remote.dtypes_used == {"float32"}


def test_scores_and_perplexity_under_every_operator_and_position(remote, local, vectors):
    assert_same_scores(remote, local, list(itertools.product(ITEMS, every_steer(vectors))))
    steer = Steer(vectors, 1, 2)
    assert remote.perplexity(ITEMS, steer) == pytest.approx(local.perplexity(ITEMS, steer), rel=1e-4)


@pytest.mark.parametrize(
    "sampling", [{}, {"temperature": 0.9, "top_p": 0.9, "seed": 3}], ids=["greedy", "seeded"]
)
def test_text_under_every_operator_and_position(remote, local, vectors, sampling, monkeypatch):
    for model in (remote, local):
        monkeypatch.setattr(model, "stop_tokens", list(range(5, 30)))
    requests = list(itertools.product(ITEMS, every_steer(vectors)))
    expected = generate_items(local, requests, 10, **sampling)
    assert generate_items(remote, requests, 10, **sampling) == expected
    assert len(set(expected)) > len(ITEMS)


def test_text_when_every_row_stops_early(remote, local, vectors, monkeypatch):
    steer = Steer(vectors, 1, 1)
    unstopped = local.generate(ITEMS, steer, max_new_tokens=40)
    for model in (remote, local):
        monkeypatch.setattr(model, "stop_tokens", list(range(0, 300, 2)))
    expected = local.generate(ITEMS, steer, max_new_tokens=40)
    assert remote.generate(ITEMS, steer, max_new_tokens=40) == expected != unstopped


def test_projections_and_promoted_tokens(remote, local):
    unit = torch.nn.functional.normalize(torch.arange(32.0), dim=0)
    calls = [
        Call(traces.read_projections, {"sequences": [(0, 7, 9), (0, 7, 8, 6)], "layer": 1, "unit": unit}, 7),
        Call(traces.promoted_tokens, {"direction": unit, "count": 5}, 1),
    ]
    torch.testing.assert_close(dict(remote.run(calls, "")), dict(local.run(calls, "")), rtol=1e-4, atol=1e-4)


def test_a_steer_applies_in_a_users_own_remote_trace(remote, local, vectors):
    item = Item("He walked to the bank and", span="bank")
    steer, prompt = Steer(vectors, [0, 1], 2, positions="span"), item.prompt
    lm, edit = remote.nnsight, steer.for_trace(remote, [item])
    with lm.trace(prompt, remote=True):
        edit(lm)
        logits = nnsight.save(lm.lm_head.output[0, -1].clone())
    (token,) = local.tokenizer(" paid", add_special_tokens=False)["input_ids"]
    assert logits.log_softmax(-1)[token].item() == pytest.approx(
        local.score([item], [" paid"], steer)[0], rel=1e-4
    )


def test_400_pairs_take_two_jobs_at_most(remote, local):
    pairs = [(f"{n} He walked to the river. " * 8, f"{n} She paid the money. " * 8) for n in range(400)]
    assert_same_vectors(extract(remote, pairs), extract(local, pairs))
    assert remote.backend.usage["jobs"] <= 2


@pytest.fixture(scope="module")
def windowed_qwen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen")
    for part in tiny_module("qwen2-window"):
        part.save_pretrained(folder)
    return folder


def test_qwen_with_a_sliding_window(windowed_qwen, mode):
    remote, local = Model(windowed_qwen, remote=True), Model(windowed_qwen, dtype="float32", device="cpu")
    assert_same_scores(remote, local, list(itertools.product(ITEMS, every_steer(extract(local, PAIRS))[:4])))


@pytest.mark.parametrize("mode", ["sandbox"], indirect=True)
def test_a_real_model(smol, mode):
    remote, vectors = Model(SMOL, remote=True), extract(smol, PAIRS[:3])
    assert_same_vectors(extract(remote, PAIRS[:3]), vectors)
    requests = [(ITEMS[0], None), (ITEMS[0], Steer(vectors, 20, 1))]
    assert_same_scores(remote, smol, requests)
    assert generate_items(remote, requests, 4) == generate_items(smol, requests, 4)
