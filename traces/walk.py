"""Running a whole token tree, pack by pack, with no token or block computed twice."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from traces.edits import stack_edits
from traces.forward import attention_masks, trace_pack
from traces.tree import ancestor_mask, cut_packs, number_subtrees

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Sequence

    from traces.shapes import Edit, Engine, Tree


def walk_tree(
    model: Any,
    engine: Engine,
    tree: Tree,
    steers: Sequence[Sequence[Edit]],
    reads: Collection[int],
    layers: Collection[int] = (),
    head: bool = False,
    memory: dict[Any, Any] | None = None,
) -> Iterator[tuple[list[int], dict[Any, torch.Tensor]]]:
    """For each pack, its nodes that are in `reads`, with their residuals by layer and their "logits".

    Pass a `memory` to have the keys and values of its nodes filled in.
    """
    enter, leave = number_subtrees(tree["parent"])
    packs = cut_packs(tree, enter, engine["pack_tokens"])
    new_cache = engine["new_cache"]
    if memory is None:
        memory = new_memory(node for _, context in packs for node in context if new_cache)
    handovers = set(tree["handover"]) - {-1}
    trunk_size = tree["handover"].count(-1)
    trunk: dict[int, torch.Tensor] = {}
    positions = torch.tensor(tree["position"])

    for nodes, context in packs:
        handover = tree["handover"][nodes[0]]
        blocks = range(handover + 1, tree["depth"][nodes[0]] + 1)
        # With a cache, earlier packs' ancestors arrive as keys and values. Without one they run again.
        row = nodes if new_cache else context + nodes
        cache = None
        if new_cache and (context or memory["slots"]):
            cache, slots = new_cache(), torch.tensor([[memory["slots"][node] for node in context]])
            for layer in blocks if context else ():
                cache.update(*recall(memory, layer, slots), layer)

        first = len(row) - len(nodes)
        read = [first + index for index, node in enumerate(nodes) if node in reads]
        read_at = torch.tensor(read, dtype=torch.long)
        kept_layers = {layer for layer in handovers if handover < 0 and layer in blocks}
        found = trace_pack(
            model,
            tokens=torch.tensor([tree["token"][node] for node in row]),
            positions=positions[row],
            masks=attention_masks(
                model.config,
                ancestor_mask(enter, leave, row, context + nodes),
                positions[row],
                positions[context + nodes],
                # A server's dtype is unknown here, and every kernel there accepts float32.
                model.dtype if new_cache else torch.float32,
            ),
            cache=cache,
            blocks=blocks,
            handed=trunk[handover][[tree["twin"][node] for node in row]] if handover >= 0 else None,
            edits=stack_edits(steers, [tree["steer"][node] for node in row]),
            saved_layers={*kept_layers, *layers},
            read=read_at,
            narrow=blocks.stop - 1 not in kept_layers,
            head=head and bool(read),
            may_stop=new_cache is not None,
        )

        for layer in kept_layers:
            if layer not in trunk:
                trunk[layer] = found[layer].new_empty(trunk_size, found[layer].shape[-1])
            trunk[layer][nodes] = found[layer][first:]
        if cache is not None:
            remember(memory, cache, blocks, nodes)
        if read:
            yield [row[index] for index in read], found | {layer: found[layer][read_at] for layer in layers}


def new_memory(nodes: Iterable[int]) -> dict[Any, Any]:
    """Room for some nodes' keys and values. Each layer's pair [head, slot, dim] appears on first use."""
    return {"slots": {node: slot for slot, node in enumerate(dict.fromkeys(nodes))}}


def remember(memory: dict[Any, Any], cache: Any, blocks: range, nodes: list[int]) -> None:
    """Keep what `memory` has room for, from a cache that ends with `nodes`."""
    wanted = [index for index, node in enumerate(nodes) if node in memory["slots"]]
    slots = torch.tensor([memory["slots"][nodes[index]] for index in wanted])
    source = torch.tensor(wanted) - len(nodes)
    for layer in blocks if wanted else ():
        fresh = cache.layers[layer].keys[0], cache.layers[layer].values[0]
        if layer not in memory:
            memory[layer] = [
                part.new_empty(len(part), len(memory["slots"]), part.shape[-1]) for part in fresh
            ]
        for kept, part in zip(memory[layer], fresh, strict=True):
            kept[:, slots] = part[:, source]


def recall(memory: dict[Any, Any], layer: int, slots: torch.Tensor) -> list[torch.Tensor]:
    """Keys and values [row, head, token, dim] from `slots` [row, token]."""
    return [kept[:, slots].transpose(0, 1) for kept in memory[layer]]
