"""Long work that is interrupted goes on where it was, and ends as if it had not been."""

from contextlib import contextmanager, suppress

import pytest
import torch

from steering import Model, Steer
from steering.finetuning import fine_tuned
from tests.models import tiny_module

PROMPTS = ["He walked to the bank and", "She paid", "他走到河岸"]


@pytest.fixture(autouse=True)
def keep_at_every_chance(monkeypatch):
    monkeypatch.setattr("steering.progress.SECONDS_BETWEEN_SAVES", 0)


@contextmanager
def passes(interrupt_after=None):
    """A list with an entry for each forward pass of any model."""
    seen = []

    def count(module, _):
        if isinstance(module, torch.nn.Embedding):
            if len(seen) == interrupt_after:
                raise KeyboardInterrupt
            seen.append(module)

    with torch.nn.modules.module.register_module_forward_pre_hook(count), suppress(KeyboardInterrupt):
        yield seen


def check_resuming(model, work, folder, interrupt_after, most_repeated):
    with model.storing(folder / "unbroken"), passes() as unbroken:
        expected = work()
    with model.storing(folder / "broken"):
        with passes(interrupt_after):
            work()
            pytest.fail("the work ended before it was interrupted")
        with passes() as resumed:
            assert work() == expected
    assert interrupt_after + len(resumed) - len(unbroken) <= most_repeated
    assert not list(folder.rglob("*.progress"))


@pytest.mark.parametrize(("prompts", "temperature"), [(PROMPTS, 0), (PROMPTS, 1.5), (PROMPTS[:1], 0)])
def test_a_long_generation_resumes(tiny_vectors, tmp_path, prompts, temperature):
    model, steer = Model(*tiny_module()), Steer(tiny_vectors, 1, 0.5)
    model.stop_tokens = [7, 100, 200]

    def work():
        return model.generate(prompts, steer, max_new_tokens=40, temperature=temperature)

    check_resuming(model, work, tmp_path, interrupt_after=28, most_repeated=9)


def test_a_lora_tune_resumes(tiny_model, tmp_path):
    texts = [(prompt, " the river") for prompt in PROMPTS]

    def work():
        with fine_tuned(tiny_model, texts, epochs=4, batch_size=1) as tuned:
            return tuned.score(*zip(*texts, strict=True)).tolist()

    check_resuming(tiny_model, work, tmp_path, interrupt_after=7, most_repeated=0)
