"""Pairs to vectors."""

from collections.abc import Iterable, Mapping, Sequence

import xarray as xr

from steering.aggregators import AGGREGATORS
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.pairs import Pair, Text
from steering.tally import Side, Tally
from steering.tokens import excerpt
from steering.vectors import build_vectors

READS = ("last", "span", "mean")

Pairs = Iterable[Pair | tuple[Text, Text]]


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

    tallies = [Tally(_sides(model, pairs, read, chat), seed, "pca" in aggregators) for _, pairs in sets]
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
