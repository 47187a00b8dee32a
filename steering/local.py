"""Running calls on weights in this process."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from steering.calls import Call, Result
from steering.checkpoints import (
    count_parameters,
    default_device,
    default_dtype,
    free_memory,
    hub_failures,
    weights_digest,
)
from steering.errors import SteeringError

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# Packs fill the matrix units, yet keep attention cheap. A user's loaded model attends to the whole pack.
CPU_PACK_TOKENS, LOADED_CPU_PACK_TOKENS, ACCELERATOR_PACK_TOKENS = 768, 384, 1024
# About 20 seconds on two cores, which is all that an interrupted run repeats.
CPU_CALL_FLOPS = 2.4e12


class LocalBackend:
    """Loads the weights on first use, unless it is given a loaded `module`."""

    def __init__(
        self,
        name: str,
        revision: str | None,
        config: Any,
        tokenizer: Any,
        dtype: str | torch.dtype | None,
        device: str | torch.device | None,
        module: Any = None,
    ) -> None:
        self._name, self._revision, self._tokenizer, self._module = name, revision, tokenizer, module
        self._parameters = count_parameters(config)
        if module is not None:
            self.device, self.dtype = str(module.device), module.dtype
        else:
            self.device = _checked_device(device)
            self.dtype = (
                default_dtype(self.device) if dtype is None else DTYPES.get(str(dtype).removeprefix("torch."))
            )
        if self.dtype is None:
            raise SteeringError(f"There is no dtype {dtype!r}. Choose from: {', '.join(DTYPES)}.")
        on_cpu = self.device == "cpu"
        # Twice the tokens in a 16-bit dtype take the same room.
        cpu_pack_tokens = (
            CPU_PACK_TOKENS * 4 // self.dtype.itemsize if module is None else LOADED_CPU_PACK_TOKENS
        )
        self.pack_tokens = cpu_pack_tokens if on_cpu else ACCELERATOR_PACK_TOKENS
        self.call_tokens = (
            min(max(256, int(CPU_CALL_FLOPS / 2 / self._parameters)), 16384) if on_cpu else 16384
        )
        self.cache_bytes = (512 if on_cpu else 4096) * 2**20

    @cached_property
    def nnsight(self) -> Any:
        from nnsight import TransformersModel

        module = self._load() if self._module is None else self._module
        placed = {} if getattr(module, "hf_device_map", None) else {"device": module.device}
        # nnsight changes its tokenizer's padding, and its pipeline would move an unplaced model.
        return TransformersModel(
            module, task="text-generation", tokenizer=copy.deepcopy(self._tokenizer), **placed
        )

    def context(self) -> str:
        # A user's loaded model may have been trained since it left its checkpoint.
        return f"{self.dtype} {self.device} {'' if self._module is None else weights_digest(self._module)}"

    def run(
        self, calls: Sequence[Call], folder: Path | None, report: Callable[[str], None]
    ) -> Iterator[tuple[int, Result]]:
        for index, call in enumerate(calls):
            yield index, {**self._run(call), "dtype": torch.empty(0, dtype=self.dtype)}

    def _run(self, call: Call) -> Result:
        from transformers import DynamicCache

        model, pack_tokens = self.nnsight, self.pack_tokens
        while pack_tokens:
            engine = {"pack_tokens": pack_tokens, "new_cache": DynamicCache, "progress": call.progress}
            try:
                with _inference(model._module):
                    return call.function(model, engine, **call.arguments)
            except (RuntimeError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
            pack_tokens //= 2
        raise SteeringError(
            f"{self._name} ran out of memory on {self.device}, even one token at a time. "
            "Use shorter texts, bfloat16, or --remote."
        )

    def _load(self) -> Any:
        from transformers import AutoModelForCausalLM

        from steering.kernels import use_cpu_kernels

        needed, free = self._parameters * self.dtype.itemsize, free_memory()
        if self.device == "cpu" and needed > free:
            raise SteeringError(
                f"{self._name} needs {needed / 1e9:.1f} GB as {self.dtype}, and {free / 1e9:.1f} GB is free. "
                "Use --dtype bfloat16, a smaller model, or --remote."
            )
        # "auto" spreads a model that is too large for one GPU over all of them.
        placement = {"cpu": None, "cuda": "auto"}.get(self.device, self.device)
        with hub_failures(self._name):
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                self._name,
                revision=self._revision,
                dtype=self.dtype,
                device_map=placement,
                output_loading_info=True,
            )
        module, report = loaded
        # transformers would fill them with random numbers, and only log it.
        if missing := sorted(report["missing_keys"]):
            raise SteeringError(
                f"The model {self._name} lacks {len(missing)} of its weights, such as {missing[0]}. "
                "Give a whole causal language model, with any adapter merged in."
            )
        if self.device == "cpu":
            use_cpu_kernels(module)
        return module


def _checked_device(device: str | torch.device | None) -> str:
    if device is None:
        return default_device()
    if str(device).partition(":")[0] not in ("cpu", default_device()):
        raise SteeringError(f"This machine has no device {str(device)!r}. Use {default_device()!r}.")
    return str(device)


def out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(
        text in str(error) for text in ("out of memory", "allocate memory")
    )


@contextmanager
def _inference(module: Any) -> Iterator[None]:
    """No dropout and no gradients, with each submodule's own mode put back afterwards."""
    training = [part for part in module.modules() if part.training]
    try:
        for part in training:
            part.training = False
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True
