import numpy as np
import pytest
import torch

from steering import Model, SteeringError, extract
from steering.probing import Probe, read_probes
from steering.vectors import Vector, one_vector
from tests.models import KINDS, plain_residuals, tiny_module

TEXTS = ["He walked to the bank", "He walked to the river and paid", "她在河边。", "He walked to the bank"]


def random_vector(seed):
    directions = np.random.default_rng(seed).standard_normal((3, 32), dtype=np.float32)
    return Vector({"concept": str(seed)}, "", "", dict(enumerate(directions)), {})


@pytest.mark.parametrize("kind", KINDS)
def test_readings_match_a_plain_forward_pass(kind):
    module, tokenizer = tiny_module(kind)
    module.model.norm.weight.data = torch.linspace(-1, 2, 32)
    model = Model(module, tokenizer)
    model.backend.call_tokens, model.backend.pack_tokens = 24, 8
    probes = [
        Probe(random_vector(seed), layer, TEXTS[seed % 2 :], promoted=seed * 2)
        for seed, layer in enumerate([2, 0, 2, 1])
    ]
    for probe, reading in zip(probes, read_probes(model, probes), strict=True):
        direction = torch.tensor(probe.vector.directions[probe.layer])
        for text, projection in zip(probe.texts, reading.projections, strict=True):
            plain = (
                plain_residuals(module, tokenizer(text)["input_ids"])[probe.layer]
                @ direction
                / direction.norm()
            )
            np.testing.assert_allclose(projection.values, plain[int(kind == "llama3") :], atol=1e-4)
            np.testing.assert_allclose(projection.past_sink, plain[1:], atol=1e-4)
            assert "".join(projection.tokens) == text
        top = module.lm_head(module.model.norm(direction)).topk(probe.promoted)
        assert [logit for _, logit in reading.promoted] == pytest.approx(top.values.tolist(), abs=1e-4)


def test_promoted_tokens_are_named_legibly(tiny_model):
    module, tokenizer = tiny_module()
    vector = random_vector(0)
    (reading,) = read_probes(tiny_model, [Probe(vector, 1, promoted=10**6)])
    order = module.lm_head(module.model.norm(torch.tensor(vector.directions[1]))).argsort(descending=True)
    names = dict(zip(order.tolist(), (name for name, _ in reading.promoted), strict=True))
    (river,), (nul,), (fragment, *_) = tokenizer([" river", "\0", "河"], add_special_tokens=False)[
        "input_ids"
    ]
    assert [names[river], names[nul], names[fragment]] == [" river", r"\x00", f"<token {fragment}>"]


def test_a_chat_is_read_over_its_content(tiny_model):
    (reading,) = read_probes(
        tiny_model, [Probe(random_vector(0), 1, [[{"role": "user", "content": TEXTS[0]}]])]
    )
    assert "".join(reading.projections[0].tokens) == TEXTS[0]


def test_stored_calls_give_the_same_reading(tiny_model, tmp_path, monkeypatch):
    probes = [Probe(random_vector(0), 1, TEXTS, 3)]
    with tiny_model.storing(tmp_path):
        (first,) = read_probes(tiny_model, probes)
        monkeypatch.setattr(tiny_model.backend, "run", None)
        (second,) = read_probes(tiny_model, probes)
    assert first.promoted == second.promoted
    np.testing.assert_array_equal(first.projections[1].values, second.projections[1].values)


def test_unusable_requests_are_refused(tiny_model):
    other = Model(*tiny_module("qwen2", seed=1))
    foreign = one_vector(extract(other, [("He walked", "She paid")]))
    with pytest.raises(SteeringError, match="was extracted from"):
        read_probes(tiny_model, [Probe(foreign, 1, TEXTS)])
    with pytest.raises(SteeringError, match="no layer 7"):
        read_probes(tiny_model, [Probe(random_vector(0), 7, TEXTS)])
    with pytest.raises(SteeringError, match="single token"):
        read_probes(other, [Probe(random_vector(0), 1, ["He"])])
