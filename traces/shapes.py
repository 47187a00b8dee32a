"""Names for the plain tuples and dicts that traces take. Imported for type checking only."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypedDict

from torch import Tensor

Edit = tuple[int, Tensor, float, Tensor | None]
"""Layer, direction, strength and gauge. Without a gauge the edit adds; with one it projects."""

Row = tuple[int, int, Sequence[int]]
"""One run of a sequence: its index, its steer's index (-1 for none), and the steered positions."""

Ranges = Sequence[tuple[int, int]]


class Progress(Protocol):
    """Where a long call may keep its state, to go on from it after an interruption."""

    def restore(self) -> dict[str, Tensor] | None: ...

    def keep(self, state: Callable[[], dict[str, Tensor]]) -> None: ...


class Engine(TypedDict):
    pack_tokens: int
    """How many tokens one forward pass takes."""
    new_cache: Callable[[], Any] | None
    """Makes an empty key-value cache. None on a server, whose sandbox would copy a cache at every step."""
    progress: Progress | None


class Tree(TypedDict):
    """A prefix tree of tokens, as one list for each property of its nodes."""

    token: list[int]
    position: list[int]
    parent: list[int]
    steer: list[int]
    """The steer that edits the node, or -1."""
    twin: list[int]
    """The node for the same tokens without any steer."""
    handover: list[int]
    """The last block whose unedited output equals the twin's, or -1 in the unsteered trunk."""
    depth: list[int]
    """The last block that the node has to pass."""


class LayerEdit(TypedDict):
    """Every edit at one layer, stacked for the rows that it touches."""

    rows: Tensor
    direction: Tensor
    gauge: Tensor
    strength: Tensor
    projects: Tensor
