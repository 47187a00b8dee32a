"""A steer in the user's own nnsight trace or Hugging Face call, against the engine."""

import copy

import nnsight
import pytest
import torch

from steering import Item, Steer, SteeringError
from steering.tokens import POSITIONS
from tests.models import plain_log_probs, plain_positions, tiny_module

ITEMS = [Item("He walked to the bank and", span="bank", preamble="Bob paid.\n"), Item("She paid", span="She")]
TEXTS = [item.preamble + item.prompt for item in ITEMS]
STEPS = 5


def batch(model, side="left"):
    tokenizer = copy.deepcopy(model.tokenizer)
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer(TEXTS, padding=True, padding_side=side, return_tensors="pt")


def new_text(model, tokens):
    return model.tokenizer.batch_decode(tokens[:, -STEPS:], skip_special_tokens=True)


@pytest.fixture(params=POSITIONS)
def steer(request, tiny_vectors):
    return Steer(tiny_vectors, [0, 1], 2, "project" if request.param == "prompt" else "add", request.param)


@pytest.mark.parametrize("use_cache", [True, False])
def test_hooked_generate_equals_ours_on_rows_of_unequal_length(tiny_model, steer, use_cache):
    with steer.hooked(tiny_model, ITEMS) as module:
        tokens = module.generate(**batch(tiny_model), max_new_tokens=STEPS, use_cache=use_cache)
    ours, unsteered = (tiny_model.generate(ITEMS, each, max_new_tokens=STEPS) for each in (steer, None))
    assert new_text(tiny_model, tokens) == ours != unsteered


def test_a_users_traced_generation_equals_ours(tiny_model, steer):
    lm, edit = tiny_model.nnsight, steer.for_trace(tiny_model, ITEMS)
    with lm.generate(TEXTS, max_new_tokens=STEPS, do_sample=False) as tracer:
        for step in tracer.iter[:STEPS]:
            edit(lm, step)
        tokens = nnsight.save(tracer.result)
    assert new_text(tiny_model, tokens) == tiny_model.generate(ITEMS, steer, max_new_tokens=STEPS)


def test_a_users_forward_trace_equals_the_plain_hook(tiny_model, steer):
    lm, edit, (module, tokenizer) = tiny_model.nnsight, steer.for_trace(tiny_model, ITEMS), tiny_module()
    with lm.trace(TEXTS):
        edit(lm)
        logits = nnsight.save(lm.lm_head.output[:, -1])
    for item, text, found in zip(ITEMS, TEXTS, logits, strict=True):
        ids = tokenizer(text)["input_ids"]
        expected = plain_log_probs(module, ids, steer, plain_positions(tokenizer, item, steer, len(ids)))
        torch.testing.assert_close(found.log_softmax(-1), expected[-1], rtol=1e-4, atol=1e-4)


def test_all_positions_need_no_prompts_and_the_hooks_go_even_after_a_failure(tiny_model, tiny_vectors):
    steer, before = Steer(tiny_vectors, 1, 2), tiny_model.score(TEXTS, [" a", " b"])
    with pytest.raises(ZeroDivisionError), steer.hooked(tiny_model) as module:
        tokens = module.generate(**batch(tiny_model), max_new_tokens=STEPS)
        raise ZeroDivisionError
    assert new_text(tiny_model, tokens) == tiny_model.generate(TEXTS, steer, max_new_tokens=STEPS)
    assert (tiny_model.score(TEXTS, [" a", " b"]) == before).all()


def test_other_positions_need_the_prompts(tiny_model, tiny_vectors):
    with pytest.raises(SteeringError, match="depends on the prompts"):
        Steer(tiny_vectors, 1, positions="last").for_trace(tiny_model)


def test_a_batch_padded_on_the_right_is_refused(tiny_model, tiny_vectors):
    steer = Steer(tiny_vectors, 1, positions="last")
    with pytest.raises(SteeringError, match="on the left"), steer.hooked(tiny_model, ITEMS) as module:
        module(**batch(tiny_model, "right"))


def test_a_decoding_step_without_its_number_is_refused(tiny_model, tiny_vectors):
    lm, edit = tiny_model.nnsight, Steer(tiny_vectors, 1, positions="last").for_trace(tiny_model, ITEMS)
    with pytest.raises(ValueError, match="step"):  # noqa: SIM117 (nnsight reads its own `with` block)
        with lm.generate(TEXTS, max_new_tokens=2) as tracer:
            for _ in tracer.iter[:2]:
                edit(lm)
