import copy
import random
from contextlib import suppress

import numpy as np
import pytest
import torch

from steering import Item, Model, Steer, SteeringError, finetuning
from steering.finetuning import fine_tuned
from tests.models import plain_score, tiny_module

TEXTS = [
    ("He walked to the ", "river and the bank"),
    ("She paid the money, so the manager punished", " Emma"),
]
PROMPTS, ENDINGS = zip(*TEXTS, strict=True)


def scores(model, **options):
    with fine_tuned(model, TEXTS, **options) as tuned:
        return tuned.score(PROMPTS, ENDINGS).tolist()


def state(module):
    return (
        [
            (name, w.detach().numpy().tobytes(), w.requires_grad, w.grad)
            for name, w in module.named_parameters()
        ],
        [(name, type(part), part.training) for name, part in module.named_modules()],
    )


@pytest.mark.parametrize(("kind", "full"), [("llama3", False), ("qwen2-window", True), ("qwen3", False)])
def test_the_tuned_model_writes_what_it_was_taught(kind, full):
    model = Model(*tiny_module(kind))
    before = model.score(PROMPTS, ENDINGS)
    with fine_tuned(model, TEXTS, full=full, epochs=20, learning_rate=1e-2) as tuned:
        assert tuned.generate(PROMPTS[1:], max_new_tokens=1) == [" Emma"]
        assert (tuned.score(PROMPTS, ENDINGS) > before + 2).all()
        np.testing.assert_array_equal(model.score(PROMPTS, ENDINGS), before)


def test_the_loss_is_the_continuations_mean_nats(tiny_model):
    module, tokenizer = tiny_module()
    pairs = [("He walked to the", " river and the bank"), TEXTS[1]]
    nats = -sum(plain_score(module, tokenizer, Item(prompt), ending) for prompt, ending in pairs)
    tokens = sum(len(tokenizer.tokenize(ending)) for _, ending in pairs)
    loss = finetuning._loss(finetuning._twin(tiny_model, False), finetuning._examples(tiny_model, TEXTS))
    assert loss.item() == pytest.approx(nats / tokens, rel=1e-5)


def test_the_engine_serves_a_lora_model_exactly(tiny_model, tiny_vectors):
    steer, item = Steer(tiny_vectors, 1, 2), Item(PROMPTS[1])
    with fine_tuned(tiny_model, TEXTS, epochs=3) as tuned:
        expected = plain_score(tuned.nnsight._module, tuned.tokenizer, item, " Bob and Emma", steer)
        assert tuned.score([item], [" Bob and Emma"], steer)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("interrupted", [False, True])
def test_the_base_model_and_the_random_state_are_left_alone(monkeypatch, full, interrupted):
    module, tokenizer = tiny_module()
    module.model.layers[1].train()
    module.model.layers[0].requires_grad_(False)
    model, loss, steps = Model(module, tokenizer), finetuning._loss, []

    def counted(*arguments):
        steps.append(1)
        if interrupted and len(steps) == 3:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(finetuning, "_loss", counted)
    finetuning._add_lora(copy.deepcopy(module))  # Importing peft is no part of what is tested.
    before = state(module), torch.get_rng_state().tolist(), random.getstate()
    with suppress(KeyboardInterrupt):
        scores(model, full=full, epochs=4)
    assert (state(module), torch.get_rng_state().tolist(), random.getstate()) == before
    assert len(steps) == (3 if interrupted else 4)


@pytest.mark.parametrize("full", [False, True])
def test_lora_shares_bfloat16_weights_and_tied_weights_stay_tied(full):
    module, tokenizer = tiny_module()
    module.to(torch.bfloat16).lm_head.weight = module.model.embed_tokens.weight
    with fine_tuned(Model(module, tokenizer), TEXTS, full=full) as tuned:
        twin = tuned.nnsight._module
        assert np.isfinite(tuned.score(PROMPTS, ENDINGS)).all()
    assert tuned.dtypes_used == {"float32" if full else "bfloat16"}
    assert twin.lm_head.weight is twin.model.embed_tokens.weight
    own, borrowed = ({weight.data_ptr() for weight in part.parameters()} for part in (module, twin))
    assert own & borrowed == (set() if full else own)


def test_the_seed_alone_decides_a_tune(tiny_model):
    first = scores(tiny_model, seed=1)
    torch.manual_seed(99)
    with torch.no_grad():
        assert scores(tiny_model, seed=1) == first != scores(tiny_model, seed=2)


def test_stored_results_of_the_base_and_of_each_tune_stay_apart(tiny_folder, tmp_path):
    model = Model(tiny_folder, dtype="float32", device="cpu")

    def every_score():
        tunes = [{}, {"seed": 1}, {"epochs": 2}, {"learning_rate": 1e-2}, {"batch_size": 1}, {"full": True}]
        return [model.score(PROMPTS, ENDINGS).tolist(), *(scores(model, **tune) for tune in tunes)]

    expected = every_score()
    with model.storing(tmp_path):
        assert every_score() == expected
    assert len(set(map(tuple, expected))) == len(list(tmp_path.glob("*.safetensors"))) == 7


def test_a_resumed_run_reuses_its_adapter_unless_it_is_damaged(tiny_model, tmp_path, monkeypatch):
    train, trainings = finetuning._train, []
    monkeypatch.setattr(finetuning, "_train", lambda *arguments: trainings.append(train(*arguments)))
    with tiny_model.storing(tmp_path):
        first = scores(tiny_model)
        [adapter] = (tmp_path / "adapters").iterdir()
        assert (scores(tiny_model), len(trainings)) == (first, 1)
        adapter.write_bytes(adapter.read_bytes()[:-9])
        assert (scores(tiny_model), len(trainings)) == (first, 2)
        with fine_tuned(tiny_model, TEXTS[:1]):
            assert len(trainings) == 3


def test_a_remote_model_is_refused_before_its_backend_is_used(tiny_model):
    remote = copy.copy(tiny_model)
    remote.remote, remote.backend = "http://127.0.0.1:9", None
    with pytest.raises(SteeringError, match="NDIF cannot train"):
        scores(remote)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([], {}, "no training texts"),
        (["He walked"], {}, "not a .prompt, continuation. pair"),
        ([("He walked", "")], {}, "empty continuation"),
        (TEXTS, {"epochs": 0}, "1 or more"),
        (TEXTS, {"learning_rate": float("nan")}, "above 0"),
        (TEXTS, {"learning_rate": 1e30, "epochs": 4}, "overflowed"),
    ],
)
def test_what_cannot_be_trained_is_refused(tiny_model, texts, options, message):
    with pytest.raises(SteeringError, match=message), fine_tuned(tiny_model, texts, **options):
        pytest.fail("the block ran")
