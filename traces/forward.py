"""One traced forward pass over a pack of a token tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import nnsight
import torch

from traces.edits import apply_edit

if TYPE_CHECKING:
    from collections.abc import Collection

    from traces.shapes import LayerEdit


def trace_pack(
    model: Any,
    tokens: torch.Tensor,
    positions: torch.Tensor,
    masks: dict[str, torch.Tensor],
    cache: Any,
    blocks: range,
    handed: torch.Tensor | None,
    edits: dict[int, LayerEdit],
    saved_layers: Collection[int],
    read: torch.Tensor,
    narrow: bool,
    head: bool,
    may_stop: bool,
) -> dict[Any, torch.Tensor]:
    """Run `blocks` on one row of tokens, from the residuals `handed` [token, hidden] if they start past 0.

    Returns the outputs [token, hidden] of `saved_layers` by layer, and under "logits" those of the tokens
    in `read`. With `narrow`, the last block's output is right only at `read`.
    """
    with model.trace(tokens[None]) as tracer:
        found: dict[Any, torch.Tensor] = nnsight.save({})
        feed_decoder(model, positions, masks, cache)
        for layer in range(blocks.stop):
            block, last = model.model.layers[layer], layer == blocks.stop - 1
            if handed is not None and layer < blocks.start:
                # Only the last skipped block's output is used, so the others get nothing to carry.
                block.skip(handed[None] if layer == blocks.start - 1 else without_tokens(handed))
            elif last and narrow:
                narrow_mlp(block, read)
            if layer in edits:
                block.output = apply_edit(block.output.transpose(0, 1), edits[layer]).transpose(0, 1)
            if layer in saved_layers:
                found[layer] = block.output[0]
        if head:
            block.output = block.output[:, read]
            found["logits"] = model.lm_head.output[0]
        if may_stop:
            tracer.stop()
        elif head:
            model.lm_head.output = without_tokens(found["logits"])
        else:
            run_out_empty(model, blocks.stop - 1)
    return found


def run_out_empty(model: Any, layer: int) -> None:
    """Finish a pass with no tokens after `layer`. In NDIF's sandbox, stopping derails the next trace."""
    block = model.model.layers[layer]
    block.output = nothing = without_tokens(block.output)
    for later in range(layer + 1, len(model.model.layers)):
        model.model.layers[later].skip(nothing)


def without_tokens(states: torch.Tensor) -> torch.Tensor:
    """Not a slice, whose whole storage the sandbox would copy between its processes."""
    return states.new_empty(1, 0, states.shape[-1])


def feed_decoder(model: Any, positions: torch.Tensor, masks: dict[str, torch.Tensor], cache: Any) -> None:
    """Hand the tree's inputs to the decoder itself, since nnsight would treat them as a batch to pad."""
    tokens = model.model.inputs[1]["input_ids"]
    masks = {kind: mask.to(tokens.device) for kind, mask in masks.items()}
    mask = masks if len(masks) > 1 else masks["full_attention"]
    # By position, because transformers releases differ in what they call the cache.
    model.model.inputs = (
        (tokens, mask, positions[None].to(tokens.device), cache),
        {"use_cache": cache is not None},
    )


def narrow_mlp(block: Any, read: torch.Tensor) -> None:
    """Run a final block's MLP only where it is read: no other token can see the rest."""
    everything = block.mlp.input
    block.mlp.input = everything[:, read]
    narrow = block.mlp.output
    whole = narrow.new_zeros(everything.shape)
    whole[:, read] = narrow
    block.mlp.output = whole


def attention_masks(
    config: Any,
    visible: torch.Tensor,
    query_positions: torch.Tensor,
    key_positions: torch.Tensor,
    dtype: torch.dtype,
) -> dict[str, torch.Tensor]:
    """Additive masks [1, 1, query, key] by kind of layer: eager attention would add a boolean one as 0 and 1."""
    kinds = {"full_attention": visible}
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        kinds["sliding_attention"] = visible & (
            query_positions[:, None] - key_positions < config.sliding_window
        )
    return {kind: torch.where(mask, 0.0, -torch.inf).to(dtype)[None, None] for kind, mask in kinds.items()}
