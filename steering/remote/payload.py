"""Calls to the bytes of a job, and a job's bytes to results."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import nnsight
import torch
import zstandard
from nnsight.schema.request import RequestModel
from nnsight.tracing.backend import Backend

import traces
from steering.calls import Call, Result
from steering.errors import SteeringError
from traces.session import open_session


class _Serializer(Backend):
    """Keeps a session as bytes instead of running it."""

    payload: bytes

    def __call__(self, tracer: Any) -> None:
        self.payload = RequestModel.serialize(tracer, compress=True)


def pack_job(model: Any, calls: Sequence[Call], pack_tokens: int) -> tuple[str, bytes]:
    """The envelope that routes a job, and its payload."""
    nnsight.register(traces)  # the server does not have this package
    serializer = _Serializer()
    seen: dict[object, torch.Tensor] = {}
    open_session(model, serializer, [(c.function, _shared(c.arguments, seen)) for c in calls], pack_tokens)
    # Always sdpa: the replica is shared, and another user may have left it on a kernel that takes no mask.
    envelope = RequestModel(
        model_key=model.to_model_key(), compress=True, env={"attn_implementation": "sdpa"}
    )
    return envelope.metadata(), serializer.payload


def unpack_results(content: bytes, count: int) -> list[Result]:
    """Loaded weights-only, so that a server cannot run code here."""
    try:
        saved = torch.load(io.BytesIO(zstandard.decompress(content)), map_location="cpu", weights_only=True)
    except (zstandard.ZstdError, pickle.UnpicklingError, RuntimeError, EOFError):
        saved = None
    results = saved.get("results") if isinstance(saved, dict) else None
    if not isinstance(results, list) or len(results) != count:
        raise SteeringError(
            "The NDIF server returned something other than the tensors asked for. "
            "Run `steer doctor --remote`, then try again."
        )
    return results


def _shared(value: Any, seen: dict[object, torch.Tensor]) -> Any:
    """`value` with equal tensors as one object, so that a vector travels once however many cells use it."""
    if isinstance(value, torch.Tensor):
        return seen.setdefault((value.shape, value.dtype, value.numpy().tobytes()), value.clone())
    if isinstance(value, dict):
        return {name: _shared(part, seen) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_shared(part, seen) for part in value)
    return value
