"""Scoring many items under many steers, cut into calls that share as much as they can."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from steering.calls import Call, cut_evenly
from steering.errors import SteeringError
from steering.items import Item
from steering.rows import Request, Row, check_steers, effective, row_arguments, run_rows, trunk_cost
from steering.tokens import Encoded, excerpt

if TYPE_CHECKING:
    from steering.model import Model

# With fewer prompt tokens than this, a call's packs for each layer run well below the machine's speed.
LEAST_TRUNK_TOKENS = 96


@dataclass(frozen=True)
class Scores:
    """Summed log-probabilities for each request; NaN for what it lacks or was not asked."""

    prompt: np.ndarray
    prompt_tokens: np.ndarray
    target: np.ndarray
    target_tokens: np.ndarray
    other: np.ndarray


def score_items(
    model: "Model", requests: Sequence[Request], *, prompts: bool = False, continuations: bool = True
) -> Scores:
    """Score each item's `continuations` (target and other) and, with `prompts`, its prompt, in one pass."""
    check_steers(model, requests)
    encoded = {id(item): item for item, _ in requests}
    tokenized = {key: tokenize_item(model, item, continuations) for key, item in encoded.items()}
    wanted = [
        [Row(prompt, ending, effective(steer)) for ending in endings]
        for item, steer in requests
        for prompt, endings in [tokenized[id(item)]]
    ]
    parts = list(_parts(model, [row for rows in wanted for row in rows]))
    found = run_rows(model, parts, lambda part: _call(model, part, prompts), "Scoring")
    sums = {row: result["log_probabilities"] for row, result in found.items()}

    def continuation(which: int) -> np.ndarray:
        return np.array(
            [sums[r[which]][1] if which < len(r) and r[which].continuation else np.nan for r in wanted]
        )

    return Scores(
        prompt=np.array([sums[rows[0]][0] if prompts else np.nan for rows in wanted]),
        prompt_tokens=np.array([len(range(*_prompt_range(rows[0].prompt))) for rows in wanted]),
        target=continuation(0),
        target_tokens=np.array([len(rows[0].continuation) for rows in wanted]),
        other=continuation(1),
    )


def tokenize_item(model: "Model", item: Item, continuations: bool) -> tuple[Encoded, list[tuple[int, ...]]]:
    if not continuations or item.target is None:
        return model.encode(item, content_only=not continuations, trim=True), [()]
    prompt, endings = model.encode(item, trim=True), []
    for text in [item.target] if item.other is None else [item.target, item.other]:
        if not text:
            raise SteeringError(
                f"The prompt {excerpt(item.prompt)} has an empty continuation. Give it some text."
            )
        endings.append(
            tuple(model.tokenizer(prompt.moved + text, add_special_tokens=False, verbose=False)["input_ids"])
        )
        model.check_length(item, len(prompt.tokens) + len(endings[-1]))
    return prompt, endings


def _prompt_range(prompt: Encoded) -> tuple[int, int]:
    """The prompt's predicted tokens: nothing predicts position 0."""
    return max(prompt.first, 1), len(prompt.tokens)


def _costs(model: "Model", rows: Sequence[Row]) -> list[float]:
    """A prompt's second continuation under one steer adds only its own tokens."""
    seen, costs = set(), []
    for row in rows:
        cost = row.cost(model.n_layers)
        if (row.prompt, row.steer) in seen or not row.steer:
            cost = min(cost or len(row.continuation), len(row.continuation))
        seen.add((row.prompt, row.steer))
        costs.append(cost)
    return costs


def _parts(model: "Model", rows: Sequence[Row]) -> Iterator[list[Row]]:
    """A few prompts at a time under all of their steers, so that the unsteered trunk is computed once."""
    by_prompt: dict[Encoded, list[Row]] = {}
    for row in dict.fromkeys(rows):
        by_prompt.setdefault(row.prompt, []).append(row)
    budget = model.backend.call_tokens
    prompts = sorted(by_prompt, key=lambda prompt: prompt.tokens)
    own = [len(prompt.tokens) - prompt.start for prompt in prompts]
    loads = [
        min(tokens + sum(_costs(model, by_prompt[prompt])), budget * tokens / LEAST_TRUNK_TOKENS)
        for prompt, tokens in zip(prompts, own, strict=True)
    ]
    for group in cut_evenly(prompts, loads, budget):
        ordered = sorted((row for prompt in group for row in by_prompt[prompt]), key=lambda row: row.layer)
        # Rows of one steer and prompt stay together, since they share all but their continuations.
        together: dict[object, list[Row]] = {}
        for row in ordered:
            together.setdefault((row.prompt, row.steer), []).append(row)
        units = list(together.values())
        for part in cut_evenly(units, [sum(_costs(model, unit)) for unit in units], budget):
            yield [row for unit in part for row in unit]


def _call(model: "Model", rows: Sequence[Row], prompts: bool) -> Call:
    import traces

    sequences, arguments = row_arguments(rows)
    ranges = [
        [_prompt_range(s.prompt) if prompts else (0, 0), (len(s.prompt.tokens), s.length)] for s in sequences
    ]
    return Call(traces.score, {**arguments, "ranges": ranges}, trunk_cost(rows) + sum(_costs(model, rows)))
