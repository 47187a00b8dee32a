"""Writing one vector for other tools."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from steering.atomic import refuse_overwrite, replacing
from steering.errors import SteeringError
from steering.exchange.formats import SUFFIXES, write_gguf, write_safetensors
from steering.steer import Steer
from steering.vectors import FORMAT_VERSION, one_vector


def export_vectors(
    vectors: xr.Dataset | Steer,
    path: str | os.PathLike[str],
    *,
    layer: int | Iterable[int] | None = None,
    strength: float | None = None,
    overwrite: bool = False,
) -> list[int]:
    """Write one vector, times its strength, as .gguf or .safetensors. Returns the layers written.

    Without `layer` they are all that the format holds, which for GGUF leaves out layer 0.
    """
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise SteeringError(f"{path} names no export format. End it with {' or '.join(SUFFIXES)}.")
    refuse_overwrite(path, overwrite)
    gguf = path.suffix.lower() == ".gguf"
    steer = _as_steer(vectors, layer, strength, lowest=1 if gguf else 0)
    if (steer.operator, steer.positions) != ("add", "all"):
        raise SteeringError(
            "An exported vector is added at every position, so it cannot express "
            f'operator={steer.operator!r} with positions={steer.positions!r}. Use "add" with "all".'
        )
    if gguf and 0 in steer.layers:
        raise SteeringError("llama.cpp cannot steer layer 0. Choose later layers, or export to .safetensors.")
    with np.errstate(over="ignore", invalid="ignore"):
        arrays = {f"direction.{at}": steer.direction(at) * np.float32(steer.strength) for at in steer.layers}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise SteeringError(f"A strength of {steer.strength:g} overflows float32. Lower it.")
    notes = {
        **steer.vector.labels,
        "model_hint": steer.vector.model,
        "revision": steer.vector.revision,
        "strength": str(steer.strength),
        "format_version": str(FORMAT_VERSION),
    }
    with replacing(path) as scratch:
        (write_gguf if gguf else write_safetensors)(scratch, arrays, notes)
    return list(steer.layers)


def _as_steer(
    vectors: xr.Dataset | Steer, layer: int | Iterable[int] | None, strength: float | None, lowest: int
) -> Steer:
    if isinstance(vectors, Steer):
        if layer is not None or strength is not None:
            raise SteeringError("A Steer has its own layer and strength. Leave them out.")
        return vectors
    vector = one_vector(vectors)
    if layer is None:
        layer = [at for at in vector.directions if at >= lowest] or list(vector.directions)
    return Steer(vector, layer, 1.0 if strength is None else strength)
