"""Calls: the units of model work that are run, sent to a server, and stored."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import safetensors
import safetensors.torch
import torch

from steering.atomic import replacing
from steering.digests import digest

if TYPE_CHECKING:
    from traces.shapes import Progress

ENGINE_VERSION = 2
"""Raise this when a trace would give another result for the same arguments."""

Result = dict[str, torch.Tensor]
"""What a trace returns. A backend adds "dtype", an empty tensor of the dtype that the model ran in."""

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Call:
    """`function(model, engine, **arguments)`, for a function of `traces`."""

    function: Callable[..., Result]
    arguments: dict[str, Any]
    tokens: float
    """The work, in tokens through the whole model."""
    steps: int = 0
    """Decoding steps, each of which costs a server some time however small the batch."""
    progress: "Progress | None" = None

    def key(self, context: str) -> str:
        """A digest of everything that the result depends on."""

        def plain(value: torch.Tensor | range) -> str:
            return (
                repr(value)
                if isinstance(value, range)
                else hashlib.sha256(value.numpy().tobytes()).hexdigest()
            )

        return digest([ENGINE_VERSION, context, self.function.__name__, self.arguments], plain)


class Backend(Protocol):
    """Where the model runs."""

    call_tokens: int
    """The work that one call should hold."""
    cache_bytes: int
    """The room for one generation batch's keys and values."""

    @property
    def nnsight(self) -> Any: ...

    def context(self) -> str:
        """Whatever, besides the checkpoint, decides a result here."""
        ...

    def run(
        self, calls: Sequence[Call], folder: Path | None, report: Callable[[str], None]
    ) -> Iterator[tuple[int, Result]]:
        """Each call's index and result, in any order. `folder` may hold job ids; `report` shows a status."""
        ...


def store_result(path: Path, result: Result) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(
            safetensors.torch.save({name: value.contiguous() for name, value in result.items()})
        )


def stored_result(path: Path) -> Result | None:
    """None where the file is missing or damaged, so that the call runs again."""
    try:
        return safetensors.torch.load(path.read_bytes())
    except (FileNotFoundError, safetensors.SafetensorError):
        return None


def cut_evenly(things: Sequence[T], costs: Sequence[float], budget: float) -> list[list[T]]:
    """Consecutive parts of about equal cost, as few as keep near `budget`."""
    total = sum(costs)
    share = total / max(1, -(-total // budget)) or 1
    parts: dict[int, list[T]] = {}
    spent = 0.0
    for thing, cost in zip(things, costs, strict=True):
        parts.setdefault(int(min(spent + cost / 2, total - share / 2) // share), []).append(thing)
        spent += cost
    return list(parts.values())
