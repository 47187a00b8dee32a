"""Generation in which every row of a batch has its own steer."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from traces.decoding import trace_steps
from traces.edits import stack_edits
from traces.tree import grow_tree
from traces.walk import new_memory, recall, walk_tree

if TYPE_CHECKING:
    from collections.abc import Sequence

    from traces.shapes import Edit, Engine, Row

STEPS_BETWEEN_EXITS = 8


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
    if len(rows) > size:
        engine = {**engine, "progress": None}  # which holds one batch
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

    new, finite = torch.full((len(rows), max_new_tokens), -1), torch.ones(len(rows), dtype=torch.bool)
    state = {"tokens": new, "finite": finite, "live": torch.arange(len(rows)), "done": torch.tensor(0)}
    progress, cache = engine["progress"], None
    if progress and (saved := progress.restore()):
        state, cache = {name: saved[name] for name in state}, restore(model, engine, saved, generators)
    elif engine["new_cache"] and (progress or len(rows) > 1):  # one row has nothing to share
        cache = prefill(model, engine, sequences, rows, steers)

    while len(live := state["live"]) and (done := int(state["done"])) < max_new_tokens:
        steps = min(max_new_tokens - done, max_new_tokens if cache is None else STEPS_BETWEEN_EXITS)
        written, sound = trace_steps(
            model,
            torch.cat([tokens, state["tokens"][:, :done]], 1)[live],
            torch.nn.functional.pad(attended, (0, done), value=1)[live],
            cache,
            stack_edits(steers, [rows[row][1] for row in live.tolist()]),
            marks[live],
            onward[live],
            range(done, done + steps),
            stop_tokens,
            sampling and (sampling[0], sampling[1], [generators[row] for row in live.tolist()]),
        )
        stopped = torch.isin(written, torch.tensor(stop_tokens, dtype=torch.long)).cumsum(1) > 0
        state["tokens"][live, done : done + written.shape[1]] = written.masked_fill(stopped, -1)
        state["finite"][live] &= sound
        going = (~stopped[:, -1] & sound).nonzero()[:, 0]
        if cache is not None and len(going) < len(live):
            cache.batch_select_indices(going)
        state |= {"live": live[going], "done": torch.tensor(done + steps)}
        if progress and len(going) and done + steps < max_new_tokens:
            progress.keep(partial(snapshot, state, cache, generators))
    return {"tokens": state["tokens"], "finite": state["finite"]}


def snapshot(
    state: dict[str, torch.Tensor], cache: Any, generators: list[torch.Generator]
) -> dict[str, torch.Tensor]:
    """All that the next step depends on, so that a resumed batch goes on bit for bit."""
    return {
        **state,
        **{f"keys {index}": layer.keys.cpu() for index, layer in enumerate(cache.layers)},
        **{f"values {index}": layer.values.cpu() for index, layer in enumerate(cache.layers)},
        **{f"generator {row}": generator.get_state() for row, generator in enumerate(generators)},
    }


def restore(
    model: Any, engine: Engine, saved: dict[str, torch.Tensor], generators: list[torch.Generator]
) -> Any:
    """A snapshot's cache, with `generators` set to where they were."""
    for row, generator in enumerate(generators):
        generator.set_state(saved[f"generator {row}"])
    cache = prefill(model, engine, [(0, 0)], [(0, -1, ())], [])  # one token shows each layer's device
    for index, layer in enumerate(cache.layers):
        layer.keys, layer.values = (saved[f"{part} {index}"].to(layer.keys) for part in ("keys", "values"))
    return cache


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
