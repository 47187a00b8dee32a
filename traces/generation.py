"""Generation in which every row of a batch has its own steer."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import nnsight
import torch

from traces.edits import edit_blocks, stack_edits
from traces.tree import grow_tree
from traces.walk import new_memory, recall, walk_tree

if TYPE_CHECKING:
    from collections.abc import Sequence

    from traces.shapes import Edit, Engine, Row

STEPS_BETWEEN_EXITS = 8

# A checkpoint's generation config applies unless each of its settings is overridden.
PLAIN_ARGMAX = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "use_cache": True,
    "return_dict_in_generate": False,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    **dict.fromkeys(
        ["temperature", "top_k", "top_p", "min_p", "typical_p", "penalty_alpha", "guidance_scale"]
    ),
    **dict.fromkeys(["max_length", "min_new_tokens", "max_time", "stop_strings", "cache_implementation"]),
    **dict.fromkeys(["bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias"]),
    **dict.fromkeys(["forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty"]),
    **dict.fromkeys(["encoder_repetition_penalty", "encoder_no_repeat_ngram_size", "watermarking_config"]),
    **dict.fromkeys(["prompt_lookup_num_tokens", "assistant_early_exit", "prefill_chunk_size"]),
}


def generate(
    model: Any,
    engine: Engine,
    sequences: Sequence[Sequence[int]],
    rows: Sequence[Row],
    steers: Sequence[Sequence[Edit]],
    max_new_tokens: int,
    stop_tokens: list[int],
    sampling: tuple[float, float, Sequence[int]] | None,
) -> dict[str, torch.Tensor]:
    """New "tokens" [row, step], -1 from a row's stop token on, and whether each row stayed "finite".

    A row that marks the position just past its prompt is steered on every generated token. `sampling`
    is a temperature, a nucleus size and a seed for each sequence.
    """
    size = max(1, engine["pack_tokens"] // 2)  # so that a smaller pack relieves memory here too
    batches = [
        generate_batch(
            model,
            engine,
            sequences,
            rows[start : start + size],
            steers,
            max_new_tokens,
            stop_tokens,
            sampling,
        )
        for start in range(0, len(rows), size)
    ]
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


def generate_batch(
    model: Any,
    engine: Engine,
    sequences: Sequence[Sequence[int]],
    rows: Sequence[Row],
    steers: Sequence[Sequence[Edit]],
    max_new_tokens: int,
    stop_tokens: list[int],
    sampling: tuple[float, float, Sequence[int]] | None,
) -> dict[str, torch.Tensor]:
    width = max(len(sequences[row[0]]) for row in rows)
    tokens = torch.zeros(len(rows), width, dtype=torch.long)
    attended, marks = torch.zeros_like(tokens), torch.zeros(len(rows), width + 1, dtype=torch.bool)
    for row, (sequence, _, steered) in enumerate(rows):
        start = width - len(sequences[sequence])
        tokens[row, start:], attended[row, start:] = torch.tensor(sequences[sequence]), 1
        marks[row, [start + position for position in steered]] = True
    marks, onward = marks[:, :-1], marks[:, -1]
    generators = [torch.Generator().manual_seed(sampling[2][row[0]]) for row in rows] if sampling else []

    # One row has nothing to share and no neighbour to leave behind.
    cache = prefill(model, engine, sequences, rows, steers) if engine["new_cache"] and len(rows) > 1 else None
    new = torch.full((len(rows), max_new_tokens), -1)
    finite = torch.ones(len(rows), dtype=torch.bool)
    live, done = torch.arange(len(rows)), 0
    while len(live) and done < max_new_tokens:
        steps = min(max_new_tokens - done, max_new_tokens if cache is None else STEPS_BETWEEN_EXITS)
        edits = stack_edits(steers, [rows[row][1] for row in live.tolist()])
        noise = sampling and (sampling[0], sampling[1], [generators[row] for row in live.tolist()])
        written, sound = trace_steps(
            model,
            tokens,
            attended,
            cache,
            edits,
            marks[live],
            onward[live],
            range(done, done + steps),
            stop_tokens,
            noise,
        )
        stopped = torch.isin(written, torch.tensor(stop_tokens, dtype=torch.long)).cumsum(1) > 0
        new[live, done : done + written.shape[1]] = written.masked_fill(stopped, -1)
        finite[live] &= sound
        going = (~stopped[:, -1]).nonzero()[:, 0]
        tokens = torch.cat([tokens, written], 1)[going]
        attended = torch.cat([attended, torch.ones_like(written)], 1)[going]
        if cache is not None and len(going) < len(live):
            cache.batch_select_indices(going)
        live, done = live[going], done + steps
    return {"tokens": new, "finite": finite}


def prefill(
    model: Any,
    engine: Engine,
    sequences: Sequence[Sequence[int]],
    rows: Sequence[Row],
    steers: Sequence[Sequence[Edit]],
) -> Any:
    """A left-padded cache of every row up to its last token, computed as one token tree."""
    blocks = len(model.model.layers)
    used = {row[0] for row in rows}
    heads = [tokens[:-1] if index in used else () for index, tokens in enumerate(sequences)]
    tree, paths = grow_tree(heads, rows, steers, blocks - 1)
    cache, width = engine["new_cache"](), max(len(path) for path in paths)  # type: ignore[misc]
    if not width:
        return cache
    memory = new_memory(range(len(tree["token"])))  # so that a node's slot is its own number
    for _ in walk_tree(model, engine, tree, steers, (), memory=memory):
        pass
    # Padding is masked, so any computed node can stand in for it.
    filler = next(path[0] for path in paths if path)
    nodes = torch.tensor([[filler] * (width - len(path)) + path for path in paths])
    handover, twin = torch.tensor(tree["handover"])[nodes], torch.tensor(tree["twin"])[nodes]
    for layer in range(blocks):
        cache.update(*recall(memory, layer, torch.where(layer > handover, nodes, twin)), layer)
        del memory[layer]
    return cache


def trace_steps(
    model: Any,
    tokens: torch.Tensor,
    attended: torch.Tensor,
    cache: Any,
    edits: Any,
    marks: torch.Tensor,
    onward: torch.Tensor,
    steps: range,
    stop_tokens: list[int],
    noise: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens written in `steps`, fewer if every row stops, and whether each row's state stayed finite."""
    settings = {
        **PLAIN_ARGMAX,
        "max_new_tokens": len(steps),
        "eos_token_id": stop_tokens or None,
        "pad_token_id": 0,
    }
    if cache is not None:
        settings["past_key_values"] = cache
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*(was never reached|`past_key_values` is deprecated)")
        with model.generate(**settings) as tracer:
            with tracer.invoke(input_ids=tokens, attention_mask=attended):
                checks = nnsight.save([])
                for step in tracer.iter[: len(steps)]:
                    edit_blocks(model, edits, marks, onward, steps[step])
                    checks.append(model.model.norm.output[:, -1].isfinite().all(-1))
                    if noise:
                        model.lm_head.output = perturb(model.lm_head.output[:, -1], *noise)[:, None]
            # Generation that ends early drops whatever follows the loop, so the result gets its own invoke.
            with tracer.invoke():
                result = nnsight.save(tracer.result)
    return result[:, tokens.shape[1] :].cpu(), torch.stack(checks).all(0).cpu()


def perturb(
    logits: torch.Tensor, temperature: float, top_p: float, generators: list[torch.Generator]
) -> torch.Tensor:
    """Logits [row, vocabulary] whose argmax is a sample. Gumbel noise keeps the seed out of the model's process."""
    logits = logits.float() / temperature
    if top_p < 1:
        probabilities, order = logits.softmax(-1).sort(descending=True)
        outside = probabilities.cumsum(-1) - probabilities >= top_p
        logits = logits.masked_fill(outside.scatter(1, order, outside), -torch.inf)
    uniform = torch.stack([torch.rand(logits.shape[1], generator=generator) for generator in generators])
    return logits - (-uniform.log()).log().to(logits.device)
