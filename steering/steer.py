"""A steer: one vector, and where and how hard to apply it."""

import copy
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from steering.errors import SteeringError
from steering.tokens import POSITIONS
from steering.vectors import DRAWS, Vector, one_vector

if TYPE_CHECKING:
    from steering.model import Model, Prompt
    from traces.shapes import Edit

OPERATORS = ("add", "project")
CONTROLS = ("random", "shuffled")


class Steer:
    """`add` is h + strength * direction. `project` is h + strength * proj(h, direction), so -1 ablates."""

    def __init__(
        self,
        vectors: xr.Dataset | xr.DataArray | Vector,
        layer: int | Iterable[int],
        strength: float = 1.0,
        operator: str = "add",
        positions: str = "all",
    ) -> None:
        self.vector = vectors if isinstance(vectors, Vector) else one_vector(vectors)
        self.layers = self._known_layers(layer)
        self.strength, self.operator, self.positions = float(strength), operator, positions
        self._control: tuple[str, int] | None = None
        if not math.isfinite(self.strength):
            raise SteeringError(f"The strength is {strength}. Give a finite number.")
        if operator not in OPERATORS:
            raise SteeringError(f"There is no operator {operator!r}. Choose from: {', '.join(OPERATORS)}.")
        if positions not in POSITIONS:
            raise SteeringError(
                f"There is no positions mode {positions!r}. Choose from: {', '.join(POSITIONS)}."
            )

    def __repr__(self) -> str:
        control = f", {self._control[0]} control {self._control[1]}" if self._control else ""
        return (
            f"Steer({self.vector.name}, layer={list(self.layers)}, strength={self.strength:g}, "
            f"operator={self.operator!r}, positions={self.positions!r}{control})"
        )

    @property
    def controls(self) -> tuple[str, ...]:
        """The kinds of control that this vector has. An imported one has no shuffled labels."""
        return CONTROLS if all(layer in self.vector.shuffled for layer in self.layers) else CONTROLS[:1]

    def control(self, kind: str, draw: int) -> "Steer":
        """The same setting with a random or shuffled-label vector of the same norm."""
        if kind not in self.controls:
            raise SteeringError(
                f"{self.vector.name} has no {kind} control. It has: {', '.join(self.controls)}."
            )
        if draw not in range(DRAWS):
            raise SteeringError(f"There is no draw {draw}. Controls have draws 0 to {DRAWS - 1}.")
        other = copy.copy(self)
        other._control = kind, draw
        return other

    def direction(self, layer: int) -> np.ndarray:
        """The direction that is applied at `layer`, before the strength."""
        real = self.vector.directions[layer]
        if self._control is None:
            return real
        kind, draw = self._control
        if kind == "shuffled":
            stand_in = self.vector.shuffled[layer][draw]
        else:
            seed = [draw, layer, zlib.crc32(self.vector.labels.get("concept", "").encode())]
            stand_in = np.random.default_rng(seed).standard_normal(len(real), dtype=np.float32)
        return unit(stand_in) * np.linalg.norm(real)

    def edits(self) -> "list[Edit]":
        """The steer as tensors and primitives, ready to travel."""
        import torch

        if self.operator == "add":
            return [
                (layer, torch.tensor(self.direction(layer)), self.strength, None) for layer in self.layers
            ]
        real = self.vector.directions
        return [
            (layer, torch.tensor(unit(self.direction(layer))), self.strength, torch.tensor(unit(real[layer])))
            for layer in self.layers
        ]

    def for_trace(self, model: "Model", prompts: "Sequence[Prompt] | None" = None) -> Callable[..., None]:
        """A function to call as `edit(lm)`, or `edit(lm, step)`, inside your own trace of `lm = model.nnsight`.

        Any `positions` but "all", and any preamble, needs the batch's `prompts`.
        """
        from steering.own_code import trace_editor

        return trace_editor(self, model, prompts)

    def hooked(
        self, model: "Model", prompts: "Sequence[Prompt] | None" = None
    ) -> AbstractContextManager[Any]:
        """A context in which plain Hugging Face calls are steered. It gives the Hugging Face model."""
        from steering.own_code import hooks

        return hooks(self, model, prompts)

    def _known_layers(self, layer: int | Iterable[int]) -> tuple[int, ...]:
        layers, known = (
            list(layer) if isinstance(layer, Iterable) else [layer],
            sorted(self.vector.directions),
        )
        if not layers or any(layer not in known for layer in layers):
            whole = bool(known) and known == list(range(known[0], known[-1] + 1))
            have = f"{known[0]} to {known[-1]}" if whole else ", ".join(map(str, known)) or "none"
            wrong = next((layer for layer in layers if layer not in known), "given")
            raise SteeringError(f"{self.vector.name} has no layer {wrong}. Its layers are {have}.")
        return tuple(sorted({int(layer) for layer in layers}))


def unit(vector: np.ndarray) -> np.ndarray:
    """`vector` at length 1, or still 0."""
    return vector / (np.linalg.norm(vector) or np.float32(1))
