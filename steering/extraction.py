"""Pairs to vectors."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import xarray as xr

from steering.aggregators import AGGREGATORS, HALVES, MEAN, SHUFFLED, pair_weights, pca
from steering.calls import Call, Result, cut_evenly
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.pairs import Pair, Text
from steering.tokens import excerpt
from steering.vectors import Values, build_vectors

READS = ("last", "span", "mean")
# A call holds its pairs' differences at every layer.
MOST_PAIRS_IN_A_CALL = 512

Pairs = Iterable[Pair | tuple[Text, Text]]
Side = tuple[tuple[int, ...], Sequence[int]]
"""A text's tokens, and the positions to read."""


def extract(
    model: Model,
    pairs: Pairs,
    *,
    concept: str = "custom",
    method: str = "custom",
    language: str = "en",
    aggregator: str | Sequence[str] = "mean",
    read: str = "last",
    chat: bool = False,
    layers: Iterable[int] | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """A direction from negative to positive at every layer, with its shuffled-label controls.

    `read` is the content's "last" token, each pair's "span", or the "mean" over tokens. A list of
    aggregators adds that dim.
    """
    labels = {"concept": concept, "method": method, "language": language}
    return extract_many(
        model, [(labels, pairs)], aggregator=aggregator, read=read, chat=chat, layers=layers, seed=seed
    )


def extract_many(
    model: Model,
    sets: Sequence[tuple[Mapping[str, str], Pairs]],
    *,
    aggregator: str | Sequence[str] = "mean",
    read: str = "last",
    chat: bool = False,
    layers: Iterable[int] | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """`extract` for several (labels, pairs) sets, which then share remote jobs and one dataset."""
    aggregators = [aggregator] if isinstance(aggregator, str) else list(aggregator)
    chosen = sorted({int(layer) for layer in (range(model.n_layers) if layers is None else layers)})
    if not aggregators or not set(aggregators) <= set(AGGREGATORS):
        raise SteeringError(f"There is no aggregator {aggregator!r}. Choose from: {', '.join(AGGREGATORS)}.")
    if read not in READS:
        raise SteeringError(f"There is no read position {read!r}. Choose from: {', '.join(READS)}.")
    if not chosen or chosen[0] < 0 or chosen[-1] >= model.n_layers:
        raise SteeringError(f"{model.name} has layers 0 to {model.n_layers - 1}, not {chosen}.")

    if len({frozenset(labels.items()) for labels, _ in sets}) < len(sets):
        raise SteeringError("Two sets of pairs have the same labels. Join them, or label them apart.")

    tallies = [_Tally(_sides(model, pairs, read, chat), seed, "pca" in aggregators) for _, pairs in sets]
    planned = [(tally, part) for tally in tallies for part in tally.parts(model.backend.call_tokens)]
    for index, result in model.run([tally.call(part, chosen) for tally, part in planned], "Extracting"):
        tally, part = planned[index]
        tally.add(part, result)

    dtype = ", ".join(sorted(model.dtypes_used))
    entries = [
        (
            {**labels} if isinstance(aggregator, str) else {**labels, "aggregator": name},
            {
                **tally.values(name),
                "aggregated_by": ((), name),
                "read": ((), read),
                "computed_in": ((), dtype),
            },
        )
        for (labels, _), tally in zip(sets, tallies, strict=True)
        for name in aggregators
    ]
    return build_vectors(entries, chosen, model.name, model.revision)


def _sides(model: Model, pairs: Pairs, read: str, chat: bool) -> list[tuple[Side, Side]]:
    sides = []
    for number, given in enumerate(pairs, 1):
        if not isinstance(given, Pair) and not (isinstance(given, tuple | list) and len(given) == 2):
            raise SteeringError(
                f"Pair {number}, {excerpt(given)}, is not a Pair or a (positive, negative) tuple."
            )
        pair = given if isinstance(given, Pair) else Pair(*given)
        try:
            sides.append(
                (_side(model, pair, pair.positive, read, chat), _side(model, pair, pair.negative, read, chat))
            )
        except SteeringError as error:
            raise SteeringError(f"Pair {number}: {error}") from error
    if not sides:
        raise SteeringError("There are no pairs to extract from. Give at least one.")
    if all(a[0][: max(a[1]) + 1] == b[0][: max(b[1]) + 1] and a[1] == b[1] for a, b in sides):
        raise SteeringError(
            "Both sides of every pair are the same up to where they are read, so the vector would be 0."
        )
    return sides


def _side(model: Model, pair: Pair, text: Text, read: str, chat: bool) -> Side:
    if chat and isinstance(text, str):
        turns = (
            [pair.lead, text[len(pair.lead) :].lstrip()]
            if pair.lead and text.startswith(pair.lead)
            else [text]
        )
        text = [
            {"role": role, "content": turn} for role, turn in zip(("user", "assistant"), turns, strict=False)
        ]
    encoded = model.encode(Item(text, span=pair.span if read == "span" else None), content_only=True)
    end = len(encoded.tokens)
    # Position 0 is an attention sink, whose huge norm would swamp a mean.
    positions = {
        "last": [end - 1],
        "mean": range(max(encoded.first, 1), end),
        "span": [position for position in encoded.span or () if position] or encoded.span,
    }[read]
    if not positions:
        lack = "has no span" if read == "span" else "is a single token"
        raise SteeringError(f'{excerpt(text)} {lack}, so read="{read}" has nothing to read.')
    return encoded.tokens[: positions[-1] + 1], positions


@dataclass
class _Tally:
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
        described = json.dumps([[tokens, list(at)] for pair in self.sides for tokens, at in pair])
        return {
            "direction": (("layer", "hidden"), direction.numpy()),
            "shuffled": (("draw", "layer", "hidden"), means[SHUFFLED].numpy() + blank),
            "n_pairs": ((), len(self.sides)),
            "pairs_hash": ((), hashlib.sha256(described.encode()).hexdigest()[:16]),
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
