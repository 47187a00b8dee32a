"""One set of tokenized pairs, cut into calls and summed into a vector with its diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from steering.aggregators import HALVES, MEAN, SHUFFLED, pair_weights, pca
from steering.calls import Call, Result, cut_evenly
from steering.digests import digest
from steering.errors import SteeringError
from steering.vectors import Values

# A call holds its pairs' differences at every layer.
MOST_PAIRS_IN_A_CALL = 512

Side = tuple[tuple[int, ...], Sequence[int]]
"""A text's tokens, and the positions to read."""


@dataclass
class Tally:
    """Running sums over one set of pairs. Only PCA keeps each pair's difference."""

    sides: list[tuple[Side, Side]]
    seed: int
    keep_differences: bool
    sums: dict[str, torch.Tensor] = field(default_factory=dict)
    differences: dict[int, torch.Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.weights = pair_weights(len(self.sides), self.seed)

    def parts(self, budget: int) -> list[list[int]]:
        """Indices of pairs, sorted so that those with a common start meet in one call."""
        order = sorted(range(len(self.sides)), key=lambda index: self.sides[index][0][0])
        return cut_evenly(
            order, [max(cost, budget / MOST_PAIRS_IN_A_CALL) for cost in self._costs(order)], budget
        )

    def call(self, part: list[int], layers: list[int]) -> Call:
        import traces

        sequences, positions = zip(*(side for index in part for side in self.sides[index]), strict=True)
        weights = None if self.keep_differences else self.weights[:, part]
        arguments = {"sequences": sequences, "positions": positions, "layers": layers, "weights": weights}
        return Call(traces.read_differences, arguments, sum(self._costs(part)))

    def add(self, part: list[int], result: Result) -> None:
        if not result["differences"].isfinite().all():
            raise SteeringError(
                "The model's activations are not finite on these pairs. Use float32 or bfloat16."
            )
        if self.keep_differences:
            self.differences.update(zip(part, result["differences"], strict=True))
            result = {
                **result,
                "differences": torch.tensordot(self.weights[:, part], result["differences"], dims=1),
            }
        for name in result.keys() - {"dtype"}:
            # In float64, so that the order in which results arrive leaves no trace in float32.
            self.sums[name] = self.sums.get(name, 0) + result[name].double()

    def values(self, aggregator: str) -> Values:
        means, count = self.sums["differences"], self.sums["unit_count"]
        direction, single = means[MEAN], len(self.sides) == 1
        if aggregator == "pca":
            rows = [self.differences[index] for index in range(len(self.sides))]
            direction = torch.stack(
                [pca(torch.stack([row[at] for row in rows])) for at in range(len(direction))]
            )
        # The mean cosine between two pairs' differences follows from the length of their unit vectors' sum.
        agreement = (self.sums["unit_sum"].square().sum(-1) - count) / (count * (count - 1))
        first_half, second_half = means[HALVES]
        blank = np.nan if single else 0.0
        described = [[tokens, list(at)] for pair in self.sides for tokens, at in pair]
        return {
            "direction": (("layer", "hidden"), direction.numpy()),
            "shuffled": (("draw", "layer", "hidden"), means[SHUFFLED].numpy() + blank),
            "n_pairs": ((), len(self.sides)),
            "pairs_hash": ((), digest(described)[:16]),
            "residual_norm": (("layer",), (self.sums["norm_sum"] / self.sums["norm_count"]).numpy()),
            "agreement": (("layer",), agreement.numpy() + blank),
            "split_half": (
                ("layer",),
                torch.cosine_similarity(first_half, second_half, dim=-1).numpy() + blank,
            ),
        }

    def _costs(self, order: list[int]) -> list[int]:
        """Each pair's tokens, less those that it shares with itself or the pair before it."""
        costs: list[int] = []
        before: tuple[int, ...] = ()
        for index in order:
            (positive, _), (negative, _) = self.sides[index]
            shared = _common_start(before, positive) + _common_start(positive, negative)
            costs.append(len(positive) + len(negative) - shared)
            before = positive
        return costs


def _common_start(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
