"""The model handle: a tokenizer and a configuration at once, and weights or a server when work arrives."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from steering import checkpoints
from steering.calls import Backend, Call, Result, store_result, stored_result
from steering.errors import SteeringError
from steering.generation import generate_items
from steering.items import Item
from steering.local import LocalBackend
from steering.neighbours import load_anyio
from steering.pairs import Text
from steering.progress import Progress
from steering.scoring import score_items
from steering.steer import Steer
from steering.tokens import Encoded, as_chat, encode, excerpt
from steering.vectors import Vector

Prompt = Text | Item

load_anyio()


class Model:
    """A Llama or Qwen model: a hub id, a folder, or a loaded Hugging Face model with its tokenizer.

    `remote=True` runs it on NDIF, and a URL names the server.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Any,
        tokenizer: Any = None,
        *,
        dtype: str | torch.dtype | None = None,
        device: str | torch.device | None = None,
        remote: bool | str = False,
        revision: str | None = None,
    ) -> None:
        module: Any = None if isinstance(source, str | os.PathLike) else source
        if module is None:
            self._open(os.fspath(source), revision, tokenizer)
        elif not hasattr(module, "lm_head") or tokenizer is None or dtype or device or remote or revision:
            raise SteeringError(
                "Give a loaded causal language model with its tokenizer, and no other option."
            )
        elif hasattr(module, "get_base_model"):
            raise SteeringError(
                "This is a PEFT wrapper. Give its get_base_model(), which keeps the adapters."
            )
        else:
            self.name, self.revision = module.name_or_path or "in-memory", checkpoints.loaded_revision(module)
            self.config, self.tokenizer = module.config, tokenizer
        checkpoints.check_architecture(self.name, self.config)
        self.n_layers: int = self.config.num_hidden_layers
        self.remote = remote
        self.dtypes_used: set[str] = set()
        """The dtypes that results so far were computed in. A server chooses its own."""
        self.folder: Path | None = None
        self._module, self._asked_revision = module, revision
        self.backend: Backend
        if not remote:
            self.backend = LocalBackend(
                self.name, revision, self.config, self.tokenizer, dtype, device, module
            )
        elif dtype or device:
            raise SteeringError("An NDIF server chooses its own dtype and device. Leave them out.")
        else:
            from steering.remote.backend import RemoteBackend

            self.backend = RemoteBackend(
                self.name, revision, self.tokenizer, None if remote is True else remote
            )

    def __repr__(self) -> str:
        return f"Model({self.name!r}, {self.n_layers} layers{', remote' if self.remote else ''})"

    @property
    def nnsight(self) -> Any:
        """The nnsight model, for your own traces."""
        return self.backend.nnsight

    def generate(
        self,
        prompts: Sequence[Prompt],
        steer: Steer | None = None,
        *,
        max_new_tokens: int = 32,
        chat: bool = False,
        temperature: float = 0.0,
        top_p: float = 1.0,
        seed: int = 0,
    ) -> list[str]:
        """The new text for each prompt. Greedy at temperature 0."""
        requests = [(item, steer) for item in as_items(prompts, chat)]
        texts = generate_items(
            self, requests, max_new_tokens, temperature=temperature, top_p=top_p, seed=seed
        )
        if None in texts:
            raise SteeringError(
                "The activations overflowed while generating. Lower the strength, or use float32."
            )
        return [text or "" for text in texts]

    def score(
        self,
        prompts: Sequence[Prompt],
        continuations: Sequence[str],
        steer: Steer | None = None,
        *,
        chat: bool = False,
    ) -> np.ndarray:
        """The summed log-probability of each continuation after its prompt."""
        items = as_items(prompts, chat)
        continuations = [continuations] if isinstance(continuations, str) else list(continuations)
        if len(items) != len(continuations):
            raise SteeringError(
                f"There are {len(items)} prompts and {len(continuations)} continuations. Give one each."
            )
        requests = [
            (Item(item.prompt, continuation, None, item.preamble, item.span, item.mention), steer)
            for item, continuation in zip(items, continuations, strict=True)
        ]
        return _finite(score_items(self, requests).target)

    def perplexity(self, texts: Sequence[Prompt], steer: Steer | None = None, *, chat: bool = False) -> float:
        """Perplexity pooled over the texts' tokens, without any preamble."""
        requests = [(item, steer) for item in as_items(texts, chat)]
        scores = score_items(self, requests, prompts=True, continuations=False)
        if not scores.prompt_tokens.any():
            raise SteeringError(
                "These texts are one token each, so nothing in them is predicted. Give longer ones."
            )
        return float(np.exp(-_finite(scores.prompt).sum() / scores.prompt_tokens.sum()))

    @contextmanager
    def storing(self, folder: str | os.PathLike[str]) -> Iterator[None]:
        """Keep finished work and remote job ids in `folder`, and reuse whatever there matches exactly."""
        outer, self.folder = self.folder, Path(folder)
        try:
            yield
        finally:
            self.folder = outer

    def run(self, calls: Sequence[Call], description: str) -> Iterator[tuple[int, Result]]:
        """Each call's index and result, in any order."""
        context = f"{self.revision} {self.backend.context()}" if self.folder else ""
        paths = [self.folder / f"{call.key(context)}.safetensors" for call in calls] if self.folder else []
        if not self.remote and calls and not (paths and all(path.exists() for path in paths)):
            self.nnsight  # noqa: B018  # loading has a bar of its own, and a notebook cannot nest the two
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        total = sum(call.tokens for call in calls) + 1
        with tqdm(
            desc=description,
            total=total,
            delay=0 if self.remote else 2,
            leave=False,
            mininterval=0.5,
            bar_format=layout,
        ) as bar:

            def finish(index: int, result: Result) -> tuple[int, Result]:
                self.dtypes_used.add(str(result["dtype"].dtype).removeprefix("torch."))
                bar.update(calls[index].tokens)
                return index, result

            missing = []
            for index in range(len(calls)):
                if paths and (stored := stored_result(paths[index])):
                    yield finish(index, stored)
                else:
                    missing.append(index)
            if missing or self.remote:  # a remote backend counts the folder's earlier jobs
                waiting = [replace(calls[i], progress=Progress(paths[i]) if paths else None) for i in missing]
                for at, result in self.backend.run(waiting, self.folder, bar.set_postfix_str):
                    if paths:
                        store_result(paths[missing[at]], result)
                        Progress(paths[missing[at]]).discard()
                    yield finish(missing[at], result)

    def encode(
        self, item: Item, *, extra: int = 0, content_only: bool = False, trim: bool = False
    ) -> Encoded:
        """The item's tokens, which must leave room for `extra` more."""
        encoded = encode(self.tokenizer, item, content_only=content_only, trim=trim)
        self.check_length(item, len(encoded.tokens) + extra)
        return encoded

    def check_length(self, item: Item, tokens: int) -> None:
        if tokens > self.config.max_position_embeddings:
            raise SteeringError(
                f"{excerpt(item.prompt)} needs {tokens:,} tokens with what follows it, past the context length of "
                f"{self.name}, {self.config.max_position_embeddings:,}. Shorten it."
            )

    def check(self, vector: Vector) -> None:
        """Refuse a vector from another model. An imported one has no revision, and need only fit."""
        if vector.revision and vector.revision != self.revision:
            raise SteeringError(
                f"{vector.name} was extracted from {vector.model} ({vector.revision[:8]}), not from {self.name} "
                f"({self.revision[:8]}). Use that model, or extract again."
            )
        width, deepest = len(next(iter(vector.directions.values()))), max(vector.directions)
        if width != self.config.hidden_size or deepest >= self.n_layers:
            raise SteeringError(
                f"{vector.name} has {width} dimensions and reaches layer {deepest}, but {self.name} has "
                f"{self.config.hidden_size} and ends at layer {self.n_layers - 1}. It is from another model."
            )

    @cached_property
    def stop_tokens(self) -> list[int]:
        """The checkpoint's end-of-text tokens: all that is taken from its generation config."""
        from transformers import GenerationConfig

        try:
            settings = getattr(self._module, "generation_config", None) or GenerationConfig.from_pretrained(
                self.name, revision=self._asked_revision or "main"
            )
        except OSError:  # the file is optional
            settings = self.config
        stops = self.tokenizer.eos_token_id if settings.eos_token_id is None else settings.eos_token_id
        return [] if stops is None else np.atleast_1d(stops).tolist()

    def _open(self, name: str, revision: str | None, tokenizer: Any) -> None:
        from transformers import AutoConfig, AutoTokenizer

        with checkpoints.hub_failures(name):
            self.name, self.revision = name, checkpoints.find_revision(name, revision)
            self.config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
            self.tokenizer = tokenizer or AutoTokenizer.from_pretrained(
                name, revision=revision, trust_remote_code=False
            )


def as_items(prompts: Sequence[Prompt], chat: bool = False) -> list[Item]:
    """Prompts as items. One bare prompt counts as a list of one."""
    listed: list[Any] = [prompts] if isinstance(prompts, str | Item) else list(prompts)
    if not listed:
        raise SteeringError("There are no prompts. Give at least one.")
    if isinstance(listed[0], dict):
        listed = [listed]
    # Copied, so that one Item given twice is two items, each with its own samples.
    items = [replace(prompt) if isinstance(prompt, Item) else Item(prompt) for prompt in listed]
    return [as_chat(item) for item in items] if chat else items


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise SteeringError(
            f"{(~np.isfinite(values)).sum()} of {len(values)} scores are not finite. Lower the strength or use float32."
        )
    return values
