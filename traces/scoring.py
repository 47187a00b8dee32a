"""Log-probabilities of stretches of text, under any number of steers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from traces.tree import grow_tree
from traces.walk import walk_tree

if TYPE_CHECKING:
    from collections.abc import Sequence

    from traces.shapes import Edit, Engine, Ranges, Row


def score(
    model: Any,
    engine: Engine,
    sequences: Sequence[Sequence[int]],
    ranges: Sequence[Ranges],
    rows: Sequence[Row],
    steers: Sequence[Sequence[Edit]],
) -> dict[str, torch.Tensor]:
    """Summed log-probabilities [row, range] of the tokens in each of a sequence's `ranges`."""
    # A sequence's last token is predicted, and predicts nothing.
    tree, paths = grow_tree([tokens[:-1] for tokens in sequences], rows, steers, len(model.model.layers) - 1)
    width = len(ranges[0])
    asked: dict[int, list[tuple[int, int]]] = {}
    for row, ((sequence, _, _), path) in enumerate(zip(rows, paths, strict=True)):
        for column, (start, end) in enumerate(ranges[sequence]):
            for position in range(start, end):
                asked.setdefault(path[position - 1], []).append(
                    (sequences[sequence][position], row * width + column)
                )

    sums = torch.zeros(len(rows) * width, dtype=torch.float64)
    for nodes, found in walk_tree(model, engine, tree, steers, asked, head=True):
        at, token, total = torch.tensor([(i, *ask) for i, node in enumerate(nodes) for ask in asked[node]]).T
        logits = found["logits"]
        # In slices, so that float32 copies of a large vocabulary stay small.
        normalizer = torch.cat([part.float().logsumexp(-1) for part in logits.split(32)])
        sums.index_add_(0, total, (logits[at, token].float() - normalizer[at]).cpu().double())
    sums = sums.view(len(rows), width)
    return {"log_probabilities": sums, "finite": sums.isfinite().all(1)}
