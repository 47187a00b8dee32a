"""The fine-tuning baseline: a trained twin of a model, which is itself never written to."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm

from steering.calls import Result, store_result, stored_result
from steering.digests import digest
from steering.errors import SteeringError
from steering.items import Item
from steering.local import LocalBackend, out_of_memory
from steering.model import Model
from steering.progress import Progress
from steering.scoring import tokenize_item

RECIPE_VERSION = 1
"""Raise this when training would give other weights for the same arguments."""
LORA: dict[str, Any] = {"r": 16, "lora_alpha": 32, "target_modules": "all-linear"}
LORA_RATE, FULL_RATE = 1e-3, 5e-5

Example = tuple[tuple[int, ...], tuple[int, ...]]
"""A prompt's tokens and its continuation's."""


@contextmanager
def fine_tuned(
    model: Model,
    texts: Sequence[tuple[str, str]],
    *,
    full: bool = False,
    epochs: int = 1,
    learning_rate: float | None = None,
    batch_size: int = 8,
    seed: int = 0,
) -> Iterator[Model]:
    """`model`, trained to continue each (prompt, continuation) of `texts`, for use inside the block.

    LoRA shares the model's weights, and is kept in `model.folder`. `full` trains a float32 copy of them all.
    """
    if model.remote:
        raise SteeringError("NDIF cannot train a model. Fine-tune it locally, or leave this baseline out.")
    rate = (FULL_RATE if full else LORA_RATE) if learning_rate is None else learning_rate
    if epochs < 1 or batch_size < 1 or not 0 < rate < math.inf:
        raise SteeringError("Use epochs and batch_size of 1 or more, and a finite learning_rate above 0.")
    examples = _examples(model, texts)
    path = None if full else _adapter_path(model, [examples, epochs, rate, batch_size, seed])
    try:
        # Only the CPU's generator is drawn from: peft starts its weights there, and dropout stays off.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            module = _twin(model, full)
            torch.default_generator.manual_seed(seed)
            if not full:
                _add_lora(module)
            weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
            if not (path and _restore(weights, path)):
                _train(module, examples, epochs, rate, batch_size, Progress(path) if path else None)
                if path:
                    store_result(path, {name: weight.detach().cpu() for name, weight in weights.items()})
                    Progress(path).discard()
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise SteeringError(
            f"Fine-tuning {model.name} ran out of memory. Lower batch_size{', or use LoRA' if full else ''}."
        ) from error

    tuned = copy.copy(model)
    tuned.dtypes_used = set()
    # Given a module, a backend names its stored results by that module's weights.
    tuned.backend = LocalBackend(model.name, None, module.config, model.tokenizer, None, None, module)
    yield tuned


def _examples(model: Model, texts: Sequence[tuple[str, str]]) -> list[Example]:
    """Tokenized as scoring does, so that the model learns the very tokens that it is tested on."""
    examples = []
    for text in texts:
        if not (isinstance(text, tuple | list) and len(text) == 2 and isinstance(text[1], str)):
            raise SteeringError("A training text is not a (prompt, continuation) pair. Give each as one.")
        prompt, [continuation] = tokenize_item(model, Item(*text), continuations=True)
        examples.append((prompt.tokens, continuation))
    if not examples:
        raise SteeringError("There are no training texts. Give at least one (prompt, continuation).")
    return examples


def _adapter_path(model: Model, recipe: list[Any]) -> Path | None:
    if model.folder is None:
        return None
    name = digest([RECIPE_VERSION, LORA, model.revision, model.backend.context(), recipe])
    return model.folder / "adapters" / f"{name}.safetensors"


def _twin(model: Model, full: bool) -> Any:
    """New modules around the model's own tensors, frozen, or with `full` around trainable copies."""
    from accelerate import dispatch_model

    base = model.nnsight._module
    with torch.device("meta"):
        twin = type(base)(copy.deepcopy(base.config))
    sources = dict(base.named_parameters(remove_duplicate=False))
    needed = {name: weight.shape for name, weight in twin.named_parameters(remove_duplicate=False)}
    if needed != {name: w.shape for name, w in sources.items() if w.is_floating_point() and not w.is_meta}:
        raise SteeringError(
            f"{model.name} is quantized, offloaded or has adapters. Load its plain weights to fine-tune it."
        )
    # One new parameter for each old one, so that tied weights stay tied.
    fresh = {
        weight: torch.nn.Parameter(
            weight.detach().to(torch.float32, copy=True) if full else weight.detach(), full
        )
        for weight in base.parameters()
    }
    tensors: dict[str, torch.Tensor] = {name: fresh[weight] for name, weight in sources.items()}
    tensors |= {name: buffer.clone() for name, buffer in base.named_buffers(remove_duplicate=False)}
    for name, tensor in tensors.items():
        owner, _, attribute = name.rpartition(".")
        setattr(twin.get_submodule(owner), attribute, tensor)
    if len(set(getattr(base, "hf_device_map", {}).values())) > 1:
        dispatch_model(twin, base.hf_device_map)
    return twin.eval()


def _add_lora(module: Any) -> None:
    from peft import LoraConfig, get_peft_model

    get_peft_model(module, LoraConfig(**LORA))  # This edits `module` in place.
    module.eval()


def _restore(weights: dict[str, torch.Tensor], path: Path) -> bool:
    stored = stored_result(path)
    if stored is None or stored.keys() != weights.keys():
        return False
    for name, weight in weights.items():
        weight.detach().copy_(stored[name])
    return True


def _train(
    module: Any,
    examples: Sequence[Example],
    epochs: int,
    rate: float,
    batch_size: int,
    progress: Progress | None,
) -> None:
    from transformers import get_linear_schedule_with_warmup

    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(examples)).split(batch_size)]
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=rate, weight_decay=0)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    if progress and (saved := progress.restore()):
        _resume(weights, optimizer, schedule, saved)
    with tqdm(batches[schedule.last_epoch :], desc="Fine-tuning", unit="step", delay=2, leave=False) as bar:
        for batch in bar:
            loss = _loss(module, [examples[index] for index in batch])
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
                raise SteeringError("Fine-tuning overflowed. Lower learning_rate, or use float32.")
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            bar.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)
            if progress:
                progress.keep(lambda: _snapshot(weights, optimizer))


def _snapshot(weights: Sequence[torch.Tensor], optimizer: torch.optim.Optimizer) -> Result:
    return {
        f"{index} {name}": value.detach().cpu()
        for index, weight in enumerate(weights)
        for name, value in {"weight": weight, **optimizer.state[weight]}.items()
    }


def _resume(
    weights: Sequence[torch.Tensor], optimizer: torch.optim.Optimizer, schedule: Any, saved: Result
) -> None:
    state: dict[int, Result] = {}
    for key, value in saved.items():
        index, name = key.split()
        state.setdefault(int(index), {})[name] = value
    for at, weight in enumerate(weights):
        weight.detach().copy_(state[at].pop("weight"))
    optimizer.step()  # It has no gradients to follow, but a schedule expects a step before its own.
    for _ in range(int(state[0]["step"])):
        schedule.step()
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def _loss(module: Any, batch: Sequence[Example]) -> torch.Tensor:
    """Mean nats of the continuations' tokens, with logits for those alone."""
    # The padding follows the text, where causal attention cannot see it.
    tokens = pad_sequence([torch.tensor(prompt + ending)[:-1] for prompt, ending in batch], batch_first=True)
    labels = pad_sequence(
        [torch.tensor((-1,) * (len(prompt) - 1) + ending) for prompt, ending in batch], True, -1
    )
    hidden = module.model(input_ids=tokens.to(module.device), use_cache=False).last_hidden_state
    logits = module.lm_head(hidden[labels >= 0]).float()
    return torch.nn.functional.cross_entropy(logits, labels[labels >= 0].to(logits.device))
