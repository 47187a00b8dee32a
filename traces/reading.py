"""Reading the unsteered model's residuals, reduced before they travel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import nnsight
import torch

from traces.tree import grow_tree
from traces.walk import walk_tree

if TYPE_CHECKING:
    from collections.abc import Sequence

    from traces.shapes import Engine


def read_differences(
    model: Any,
    engine: Engine,
    sequences: Sequence[Sequence[int]],
    positions: Sequence[Sequence[int]],
    layers: Sequence[int],
    weights: torch.Tensor | None,
) -> dict[str, torch.Tensor]:
    """Differences between consecutive sequences' residuals, each a mean over its `positions`.

    "differences" is [pair, layer, hidden], or its sums under `weights` [sum, pair]. "unit_sum" adds up
    the normalized differences, and "norm_sum" [layer] the residual norms of the "norm_count" reads past
    position 0.
    """
    tree, paths = grow_tree(sequences, [(index, -1, ()) for index in range(len(sequences))], [], max(layers))
    readers: dict[int, list[int]] = {}
    for index, path in enumerate(paths):
        for position in positions[index]:
            readers.setdefault(path[position], []).append(index)

    differences = torch.zeros(len(sequences) // 2, len(layers), model.config.hidden_size)
    norm_sum, norm_count = torch.zeros(len(layers)), torch.tensor(0)
    for nodes, found in walk_tree(model, engine, tree, [], readers, layers):
        residuals = torch.stack([found[layer].cpu() for layer in layers], dim=1).float()
        at, reader = torch.tensor([(i, index) for i, node in enumerate(nodes) for index in readers[node]]).T
        share = torch.tensor([(-1) ** index / len(positions[index]) for index in reader.tolist()])
        differences.index_add_(0, reader // 2, residuals[at] * share[:, None, None])
        past_sink = at[torch.tensor([tree["position"][node] > 0 for node in nodes])[at]]
        norm_sum += residuals.norm(dim=-1)[past_sink].sum(0)
        norm_count += len(past_sink)

    unit_sum = torch.nn.functional.normalize(differences, dim=-1).sum(0)
    moved = (differences.norm(dim=-1) > 0).sum(0)
    if weights is not None:
        differences = torch.tensordot(weights, differences, dims=1)
    return {
        "differences": differences,
        "unit_sum": unit_sum,
        "unit_count": moved,
        "norm_sum": norm_sum,
        "norm_count": norm_count,
    }


def read_projections(
    model: Any, engine: Engine, sequences: Sequence[Sequence[int]], layer: int, unit: torch.Tensor
) -> dict[str, torch.Tensor]:
    """Each token's residual at `layer` along `unit` [hidden] or [hidden, vector], sequence after sequence."""
    tree, paths = grow_tree(sequences, [(index, -1, ()) for index in range(len(sequences))], [], layer)
    along = torch.zeros(len(tree["token"]), *unit.shape[1:])
    for nodes, found in walk_tree(model, engine, tree, [], range(len(along)), [layer]):
        along[nodes] = found[layer].cpu().float() @ unit
    return {"projections": along[[node for path in paths for node in path]]}


def promoted_tokens(
    model: Any, engine: Engine, direction: torch.Tensor, count: int
) -> dict[str, torch.Tensor]:
    """The tokens with the highest logits when `direction` is the final residual."""
    with model.trace(torch.zeros(1, 1, dtype=torch.long)):
        residual = direction[None, None].to(model.model.embed_tokens.output)
        for block in model.model.layers:
            block.skip(residual)
        logits = nnsight.save(model.lm_head.output[0, 0].float().cpu())
    top = logits.topk(count)
    return {"tokens": top.indices, "logits": top.values}
