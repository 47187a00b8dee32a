"""Applying a steer in a user's own nnsight trace or Hugging Face call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import nnsight
import torch

import traces
from steering.errors import SteeringError
from steering.model import Model, Prompt, as_items
from steering.steer import Steer
from traces.edits import edit_batch
from traces.shapes import Edit


def trace_editor(steer: Steer, model: Model, prompts: Sequence[Prompt] | None) -> Callable[..., None]:
    nnsight.register(traces)  # the server does not have this package
    return partial(traces.edit_trace, steer.edits(), *_marks(steer, model, prompts))


@contextmanager
def hooks(steer: Steer, model: Model, prompts: Sequence[Prompt] | None) -> Iterator[Any]:
    if model.remote:
        raise SteeringError("Hooks cannot reach a model on NDIF. Use steer.for_trace(model) in a trace.")
    marks, onward = _marks(steer, model, prompts)

    def hook(edit: Edit, block: Any, args: Any, kwargs: dict[str, Any], hidden: torch.Tensor) -> torch.Tensor:
        # Position ids place a cached decoding step, which holds only its own token.
        return edit_batch(hidden, edit, marks, onward, int(kwargs["position_ids"].max()) + 1)

    module = model.nnsight._module
    with ExitStack() as handles:
        if marks is not None:
            handles.enter_context(module.model.register_forward_pre_hook(_check_padding, with_kwargs=True))
        for edit in steer.edits():
            block = module.model.layers[edit[0]]
            handles.enter_context(block.register_forward_hook(partial(hook, edit), with_kwargs=True))
        yield module


def _check_padding(decoder: Any, args: Any, kwargs: dict[str, Any]) -> None:
    mask = kwargs.get("attention_mask")
    if isinstance(mask, torch.Tensor) and mask.ndim == 2 and not mask[:, -1].all():
        raise SteeringError(
            'A steer finds its positions in a batch padded on the left. Use padding_side="left".'
        )


def _marks(steer: Steer, model: Model, prompts: Sequence[Prompt] | None) -> tuple[torch.Tensor | None, bool]:
    """The steered tokens of the left-padded prompts, and whether later tokens are steered."""
    model.check(steer.vector)
    if prompts is None:
        if steer.positions != "all":
            raise SteeringError(f"positions={steer.positions!r} depends on the prompts. Pass them too.")
        return None, True
    encoded = [model.encode(item) for item in as_items(prompts)]
    width = max(len(prompt.tokens) for prompt in encoded)
    marks = torch.zeros(len(encoded), width + 1, dtype=torch.bool)
    for row, prompt in zip(marks, encoded, strict=True):
        length = len(prompt.tokens)
        row[[width - length + position for position in prompt.steered(steer.positions, length + 1)]] = True
    return marks[:, :-1], bool(marks[0, -1])
