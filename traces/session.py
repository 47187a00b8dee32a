"""Many calls in one nnsight session, which is one job on NDIF."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import nnsight
import torch

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    Calls = Sequence[tuple[Callable[..., dict[str, torch.Tensor]], dict[str, Any]]]


def open_session(model: Any, backend: Any, calls: Calls, pack_tokens: int) -> None:
    """Hand `backend` a session that saves each call's result, in order, under "results"."""
    with model.session(backend=backend):
        results = nnsight.save(run_calls(model, calls, pack_tokens))  # noqa: F841 (it travels by its name)


def run_calls(model: Any, calls: Calls, pack_tokens: int) -> list[dict[str, torch.Tensor]]:
    engine, dtype = {"pack_tokens": pack_tokens, "new_cache": None, "progress": None}, computed_dtype(model)
    results = []
    for function, arguments in calls:
        # Copies, because a saved slice would bring its whole storage along.
        result = {name: value.cpu().clone() for name, value in function(model, engine, **arguments).items()}
        results.append({**result, "dtype": torch.empty(0, dtype=dtype)})
    return results


def computed_dtype(model: Any) -> torch.dtype:
    """Read from an activation, since the sandbox's `model` is a stand-in without weights."""
    with model.trace(torch.zeros(1, 1, dtype=torch.long)):
        residual = nnsight.save(model.model.layers[0].output)
    return residual.dtype
