"""Generating for many items under many steers, cut into batches that fit."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from steering.calls import Call, cut_evenly
from steering.checkpoints import key_value_width
from steering.errors import SteeringError
from steering.rows import Request, Row, check_steers, effective, row_arguments, run_rows, trunk_cost

if TYPE_CHECKING:
    from steering.model import Model

# Each decoding step reads all the weights, however few its rows.
LEAST_ROWS = 32


def generate_items(
    model: "Model",
    requests: Sequence[Request],
    max_new_tokens: int,
    *,
    temperature: float = 0.0,
    top_p: float = 1.0,
    seed: int = 0,
) -> list[str | None]:
    """The new text for each request, or None where the activations overflowed.

    An item's samples depend on `seed` and its place among the items, never on the steer or the batch.
    """
    if max_new_tokens < 1 or not temperature >= 0 or not 0 < top_p <= 1 or seed < 0:
        raise SteeringError(
            "Use max_new_tokens of 1 or more, top_p in (0, 1], and no negative temperature or seed."
        )
    check_steers(model, requests)
    items = {id(item): item for item, _ in requests}
    prompts = {key: model.encode(item, extra=max_new_tokens) for key, item in items.items()}
    seeds = np.random.default_rng(seed).integers(2**31, size=len(items)) if temperature else [0] * len(items)
    seed_of = dict(zip(items, map(int, seeds), strict=True))
    wanted = [Row(prompts[id(item)], (), effective(steer), seed_of[id(item)]) for item, steer in requests]

    batches = list(_batches(model, wanted, max_new_tokens))
    found = run_rows(
        model, batches, lambda batch: _call(model, batch, max_new_tokens, temperature, top_p), "Generating"
    )
    texts = {
        row: _new_text(model, row, got["tokens"]) if got["finite"] else None for row, got in found.items()
    }
    return [texts[row] for row in wanted]


def _batches(model: "Model", rows: Sequence[Row], max_new_tokens: int) -> Iterator[list[Row]]:
    """Rows with one preamble and near layers go together, so that their prompts are computed in full packs."""
    ordered = sorted(
        dict.fromkeys(rows),
        key=lambda row: (row.prompt.tokens[: row.prompt.start], row.layer, row.prompt.tokens),
    )
    token_bytes = 2 * 4 * model.n_layers * key_value_width(model.config)
    # Without a folder there is no finished work to keep, and so no reason for short calls.
    budget = model.backend.call_tokens * (1 if model.folder or model.remote else 4)
    shares = [
        max(
            min((row.cost(model.n_layers) + max_new_tokens) / budget, 1 / LEAST_ROWS),
            # Progress is kept between decoding steps, and not while the prompts are read.
            0 if model.remote else (row.length - row.prompt.start) / budget,
            (row.length + max_new_tokens) * token_bytes / model.backend.cache_bytes,
        )
        for row in ordered
    ]
    for batch in cut_evenly(ordered, shares, 1):
        # Padding to one long prompt could take many times the room that was planned.
        padded = len(batch) * (max(row.length for row in batch) + max_new_tokens) * token_bytes
        if padded <= 2 * model.backend.cache_bytes:
            yield batch
        else:
            batch.sort(key=lambda row: row.length)
            yield from cut_evenly(batch, [padded / len(batch)] * len(batch), model.backend.cache_bytes)


def _call(model: "Model", rows: Sequence[Row], max_new_tokens: int, temperature: float, top_p: float) -> Call:
    import traces

    sequences, arguments = row_arguments(rows)
    sampling = (temperature, top_p, [sequence.seed for sequence in sequences]) if temperature else None
    arguments |= {"max_new_tokens": max_new_tokens, "stop_tokens": model.stop_tokens, "sampling": sampling}
    # A server shares no prompts between the rows of a batch.
    prompts = sum(row.length for row in rows) if model.remote else trunk_cost(rows)
    tokens = prompts + sum(row.cost(model.n_layers) + max_new_tokens for row in rows)
    return Call(traces.generate, arguments, tokens, steps=max_new_tokens)


def _new_text(model: "Model", row: Row, tokens: list[int]) -> str:
    """Decoded after the prompt's end, because some tokenizers drop a leading space."""
    tail = list(row.prompt.tokens[-8:])
    before, whole = (
        model.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        for ids in (tail, tail + [token for token in tokens if token >= 0])
    )
    return whole[len(before) :]
