"""What a vector reads in the unsteered model, token by token, and which tokens it promotes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch

from steering.calls import Call, cut_evenly
from steering.errors import SteeringError
from steering.items import Item
from steering.pairs import Text
from steering.steer import Steer, unit
from steering.tokens import Encoded, excerpt
from steering.vectors import Vector

if TYPE_CHECKING:
    from steering.model import Model

# What a tokenizer decodes part of a character to.
_FRAGMENT = "\ufffd"


@dataclass(frozen=True)
class Probe:
    """A vector at one layer, the texts to project on it, and how many promoted tokens to list."""

    vector: Vector
    layer: int
    texts: Sequence[Text] = ()
    promoted: int = 0


@dataclass(frozen=True)
class Projection:
    """One text's residuals along the unit vector. A BOS and a chat's opening tokens are left out."""

    tokens: list[str]
    """A character that takes several tokens stands at the last of them, and the others are empty."""
    positions: np.ndarray
    values: np.ndarray

    @property
    def past_sink(self) -> np.ndarray:
        """The values to summarize. Position 0 is an attention sink, whose huge norm would swamp the rest."""
        return self.values[self.positions > 0]


@dataclass(frozen=True)
class Reading:
    projections: list[Projection]
    promoted: list[tuple[str, float]]
    """Tokens with their logits when the vector passes the final norm and the unembedding, highest first."""


def read_probes(model: "Model", probes: Sequence[Probe]) -> list[Reading]:
    """A reading for each probe. A text runs once for all the vectors of a layer."""
    import traces

    for vector in {probe.vector for probe in probes}:
        model.check(vector)
    directions = [Steer(probe.vector, probe.layer).direction(probe.layer) for probe in probes]
    encoded = [[_encode(model, text) for text in probe.texts] for probe in probes]
    readers: dict[int, dict[Encoded, list[int]]] = {}
    for index, probe in enumerate(probes):
        for text in encoded[index]:
            readers.setdefault(probe.layer, {}).setdefault(text, []).append(index)

    calls, parts = [], []
    for layer, wanted in readers.items():
        share = (layer + 1) / model.n_layers
        for part in cut_evenly(
            list(wanted), [len(t.tokens) * share for t in wanted], model.backend.call_tokens
        ):
            columns = sorted({index for text in part for index in wanted[text]})
            units = torch.tensor(np.stack([unit(directions[index]) for index in columns], axis=1))
            arguments = {"sequences": [text.tokens for text in part], "layer": layer, "unit": units}
            calls.append(Call(traces.read_projections, arguments, sum(len(t.tokens) for t in part) * share))
            parts.append((layer, part, columns))
    promoting = [index for index, probe in enumerate(probes) if probe.promoted > 0]
    for index in promoting:
        count = min(probes[index].promoted, model.config.vocab_size)
        calls.append(
            Call(traces.promoted_tokens, {"direction": torch.tensor(directions[index]), "count": count}, 1)
        )

    values: dict[tuple[int, Encoded], np.ndarray] = {}
    promoted: dict[int, list[tuple[str, float]]] = {}
    for at, result in model.run(calls, "Probing"):
        if not all(tensor.isfinite().all() for tensor in result.values()):
            raise SteeringError(
                "The model's activations are not finite on these texts. Use float32 or bfloat16."
            )
        if at < len(parts):
            layer, part, columns = parts[at]
            for text, block in zip(
                part, result["projections"].split([len(t.tokens) for t in part]), strict=True
            ):
                for index in readers[layer][text]:
                    values[index, text] = block[text.first :, columns.index(index)].numpy()
        else:
            names = [_name(model, token) for token in result["tokens"].tolist()]
            promoted[promoting[at - len(parts)]] = list(zip(names, result["logits"].tolist(), strict=True))

    pieces = {text: _pieces(model, text) for text in {text for texts in encoded for text in texts}}
    return [
        Reading(
            [Projection(pieces[t], np.arange(t.first, len(t.tokens)), values[index, t]) for t in texts],
            promoted.get(index, []),
        )
        for index, texts in enumerate(encoded)
    ]


def _encode(model: "Model", text: Text) -> Encoded:
    encoded = model.encode(Item(text), content_only=True)
    if len(encoded.tokens) < 2:
        raise SteeringError(
            f"{excerpt(text)} is a single token, so it has nothing to project. Give more text."
        )
    return encoded


def _pieces(model: "Model", text: Encoded) -> list[str]:
    starts = [
        _decode(model, text.tokens[text.first : end]).rstrip(_FRAGMENT)
        for end in range(text.first, len(text.tokens) + 1)
    ]
    return [_printable(longer[len(shorter) :]) for shorter, longer in pairwise(starts)]


def _name(model: "Model", token: int) -> str:
    """The token's text, or its number if that is only part of a character or lies past the vocabulary."""
    text = _decode(model, [token])
    return _printable(text) if text and _FRAGMENT not in text else f"<token {token}>"


def _decode(model: "Model", tokens: Sequence[int]) -> str:
    return model.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)


def _printable(text: str) -> str:
    """Control characters as escapes, since they would be invisible and NetCDF refuses a NUL."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
