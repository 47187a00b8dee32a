"""The operators: what a steer does to a block's output."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from collections.abc import Sequence

    from traces.shapes import Edit, LayerEdit


def stack_edits(steers: Sequence[Sequence[Edit]], chosen: Sequence[int]) -> dict[int, LayerEdit]:
    """The edits by layer, in order, where row i takes steer `chosen[i]` (none if that is -1)."""
    by_layer: dict[int, list[Any]] = {}
    for row, steer in enumerate(chosen):
        for layer, direction, strength, gauge in steers[steer] if steer >= 0 else ():
            by_layer.setdefault(layer, []).append((row, direction, strength, gauge))
    stacked: dict[int, LayerEdit] = {}
    for layer in sorted(by_layer):
        rows, directions, strengths, gauges = zip(*by_layer[layer], strict=True)
        stacked[layer] = {
            "rows": torch.tensor(rows),
            "direction": torch.stack(directions)[:, None],
            "gauge": torch.stack([d if g is None else g for d, g in zip(directions, gauges, strict=True)])[
                :, None
            ],
            "strength": torch.tensor(strengths, dtype=torch.float32)[:, None, None],
            "projects": torch.tensor([gauge is not None for gauge in gauges])[:, None, None],
        }
    return stacked


def apply_edit(hidden: torch.Tensor, edit: LayerEdit, steered: torch.Tensor | None = None) -> torch.Tensor:
    """`hidden` [row, token, hidden], edited wherever `steered` [row, token] is true."""
    rows, direction = edit["rows"].to(hidden.device), edit["direction"].to(hidden.device)
    before = hidden[rows].float()
    amount = edit["strength"].to(hidden.device)
    if edit["projects"].any():
        # With unit vectors and gauge = direction this is h.u. A control's gauge is the real
        # vector, which gives its edit the real edit's norm.
        length = (before * edit["gauge"].to(hidden.device)).sum(-1, keepdim=True).abs()
        side = (before * direction).sum(-1, keepdim=True).sign()
        amount = amount * torch.where(edit["projects"].to(hidden.device), length * side, 1.0)
    if steered is not None:
        amount = amount * steered.to(hidden.device)[rows, :, None]
    return hidden.index_put((rows,), (before + amount * direction).to(hidden.dtype))


def steered_window(marks: torch.Tensor, onward: torch.Tensor, end: int, width: int) -> torch.Tensor:
    """Which of the `width` tokens before column `end` are steered.

    `marks` [row, token] covers the left-padded prompts, and `onward` [row] whatever follows them.
    """
    columns = torch.arange(end - width, end)
    return torch.where(
        columns < marks.shape[1], marks[:, columns.clamp(max=marks.shape[1] - 1)], onward[:, None]
    )


def edit_blocks(
    model: Any, edits: dict[int, LayerEdit], marks: torch.Tensor, onward: torch.Tensor, step: int
) -> None:
    """Inside a trace: edit one step of a batch, where step 0 ends with the prompts' last token."""
    for layer, edit in edits.items():
        block = model.model.layers[layer]
        hidden = block.output
        block.output = apply_edit(
            hidden, edit, steered_window(marks, onward, marks.shape[1] + step, hidden.shape[1])
        )


def edit_batch(
    hidden: torch.Tensor, edit: Edit, marks: torch.Tensor | None, onward: bool, end: int
) -> torch.Tensor:
    """One edit on every row of a user's own batch: at all tokens, unless `marks` narrows them."""
    rows, width = hidden.shape[:2]
    stacked = stack_edits([[edit]], [0] * rows)[edit[0]]
    if marks is None:
        return apply_edit(hidden, stacked)
    if rows % len(marks) or end < marks.shape[1] or end < width:
        raise ValueError("This batch is not the prompts that the steer was given, padded on the left.")
    marks = marks.repeat_interleave(rows // len(marks), 0)  # beams and samples repeat each prompt
    return apply_edit(hidden, stacked, steered_window(marks, torch.full((rows,), onward), end, width))


def edit_trace(
    edits: Sequence[Edit], marks: torch.Tensor | None, onward: bool, model: Any, step: int = 0
) -> None:
    """Inside a user's own trace: apply one steer to the current step."""
    for edit in edits:
        block = model.model.layers[edit[0]]
        if marks is not None and not step and block.output.shape[1] < marks.shape[1]:
            raise ValueError("This pass is shorter than the prompts. When generating, call edit(lm, step).")
        block.output = edit_batch(
            block.output, edit, marks, onward, 0 if marks is None else marks.shape[1] + step
        )
